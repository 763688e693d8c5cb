// Shows toasts for failures, escalations and level changes. If desktop notifications are on, it also
// sends those for the same events and for new approvals.

import { on, toast } from "./forms.js";

const STORAGE_KEY = "desktop-notifications";
const MAX_TOASTS = 2;
const TOAST_MS = 20_000;
const BURST_REPEAT_MS = 300_000;
const items = () => [...document.getElementById("news").children].map((item) => item.dataset);
const identity = ({ key, at }) => `${key} ${at}`;

// The server lists only the newest few, so an old item can come into the list when another leaves it.
const newestAtLoad = Math.max(0, ...items().map(({ at }) => Date.parse(at)));
const announced = new Set();
const desktopIsOn = () => localStorage.getItem(STORAGE_KEY) === "on" && window.Notification?.permission === "granted";

function fillToast(element, { title, url }) {
  element.querySelector("b").textContent = title;
  element.querySelector("a").href = url;
}

function showToast(item) {
  const container = document.getElementById("news-toasts");
  const element = document.getElementById("news-toast").content.firstElementChild.cloneNode(true);
  element.dataset.tone = item.tone;
  fillToast(element, item);
  element.querySelector("button").onclick = () => element.remove();
  container.append(element);
  if (container.children.length > MAX_TOASTS) container.firstElementChild.remove();
  setTimeout(() => element.contains(document.activeElement) || element.remove(), TOAST_MS);
  return element;
}

function showOnDesktop({ key, title, url }) {
  // Each open tab makes one, and the tag lets the browser show it once.
  const notification = new Notification(title, { tag: key, body: location.host });
  notification.onclick = () => {
    notification.close();
    open(url, "agentops-news"); // Not in this tab, which may hold a half-typed edit.
  };
}

function announce(item, onDesktop = item) {
  if (desktopIsOn() && !document.hasFocus()) showOnDesktop(onDesktop);
  return item.tone && item.url !== location.pathname ? showToast(item) : null;
}

// The newest burst of failures that this page knows of. It has one toast, whose count rises.
const isSeveral = ({ since, at }) => since !== at;
const burstOf = (item) => ({ key: item.key, last: Date.parse(item.at), several: isSeveral(item), toldAt: Date.now() });
let burst = items().filter(({ since }) => since).map(burstOf).at(-1);

function announceFailures(item) {
  const goesOn = burst && Date.parse(item.since) <= burst.last;
  if (goesOn && burst.several && Date.now() - burst.toldAt < BURST_REPEAT_MS) {
    burst.last = Date.parse(item.at);
    if (burst.toast) fillToast(burst.toast, item);
    return;
  }
  // When a lone failure turns out to be the first of a burst, the burst takes the place of its notification.
  if (goesOn) burst.toast?.remove();
  const key = goesOn && !burst.several ? burst.key : item.key;
  const toast = announce(item, { ...item, key, title: isSeveral(item) ? item.several : item.title });
  burst = { ...burstOf(item), toast };
}

document.addEventListener("console:refreshed", () => {
  for (const item of items()) {
    if (Date.parse(item.at) <= newestAtLoad || announced.has(identity(item))) continue;
    announced.add(identity(item));
    if (!item.since) announce(item);
    else if (!burst || Date.parse(item.at) > burst.last) announceFailures(item); // A retry leaves older ones.
  }
});

function showSwitch() {
  const button = document.getElementById("desktop-switch");
  button.ariaPressed = String(desktopIsOn());
  button.firstElementChild.textContent = desktopIsOn() ? "notifications_active" : "notifications_off";
}
showSwitch();
addEventListener("storage", showSwitch);

on("click", "#desktop-switch", async ({ dataset }) => {
  const enable = !desktopIsOn();
  if (enable) await window.Notification?.requestPermission();
  localStorage.setItem(STORAGE_KEY, enable ? "on" : "off");
  showSwitch();
  toast(desktopIsOn() ? dataset.on : enable ? dataset.blocked : dataset.off);
});
