// Keeps the page current with HTML that the server renders.
//
// `data-live` marks a part, with an id, that is redrawn. Inside one, `data-keep` marks an element that is
// left alone while the attribute's value stays the same.

import { reportSession } from "./session.js";
import { reportFailure } from "./socket.js";
import { localise } from "./times.js";
import { Idiomorph } from "./vendor/idiomorph-0.8.0/idiomorph.esm.js";

const RETRY_MS = 3000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Returns null if the user may no longer see it.
export async function fetchParts(url) {
  const options = { headers: { "X-Live": "1" }, redirect: "manual", signal: AbortSignal.timeout(20_000) };
  const response = await fetch(url, options);
  if (response.status >= 500) throw new Error(response.statusText);
  const signedIn = response.type !== "opaqueredirect";
  reportSession(signedIn);
  if (url === location.href) document.getElementById("no-access").hidden = response.ok || !signedIn;
  if (!response.ok) return null;
  const parts = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(parts);
  return parts;
}

// Wraps `job` so that it never runs concurrently, runs once more after the last call, and retries on failure.
export function coalesced(job, gapMs) {
  let pending = false;
  let running = false;
  return async () => {
    pending = true;
    if (running) return;
    running = true;
    while (pending) {
      pending = false;
      const failed = await job().then(() => false, () => true);
      reportFailure(job, failed);
      pending ||= failed;
      await sleep(failed ? RETRY_MS : gapMs);
    }
    running = false;
  };
}

export function morph(old, fresh) {
  for (const kept of old.querySelectorAll("[data-keep][id]")) {
    const successor = fresh.querySelector(`#${kept.id}`);
    const current = successor?.dataset.keep === kept.dataset.keep;
    if (!current && isBeingEdited(kept)) keepEditedElement(kept, successor, fresh);
  }
  old.dispatchEvent(new CustomEvent("console:morphing", { bubbles: true, detail: fresh }));
  Idiomorph.morph(old, fresh, {
    callbacks: {
      beforeNodeMorphed: (node, next) => node.dataset?.keep === undefined || node.dataset.keep !== next.dataset.keep,
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
}

function isBeingEdited(element) {
  const fields = element.querySelectorAll("textarea, input:not([type])");
  const typed = [...fields].some((field) => field.value !== field.defaultValue);
  const chosen = [...element.querySelectorAll("option[selected]")].some((option) => !option.selected);
  // An error must stay visible too, or the user would take the card's disappearance for success.
  const busyOrFailed = element.querySelector("[aria-busy], [data-error]:not([hidden])") !== null;
  return !element.dataset.finished && (typed || chosen || busyOrFailed);
}

// Someone else decided or changed what this user is editing. Keep the element, and show a notice in it.
function keepEditedElement(kept, successor, fresh) {
  const decided = !successor?.querySelector("form");
  if (successor) successor.replaceWith(kept.cloneNode());
  else holdPlace(kept, fresh);
  if (kept.querySelector("[aria-busy]") || kept.dataset.closed) return;
  kept.querySelector("[data-gone]")?.toggleAttribute("hidden", !decided);
  kept.querySelector("[data-changed]")?.toggleAttribute("hidden", decided);
  if (decided && kept.querySelector("[data-gone]")) {
    kept.dataset.closed = "true";
    for (const button of kept.querySelectorAll("form button:not([data-drops])")) button.disabled = true;
  }
  kept.dispatchEvent(new Event("console:outdated", { bubbles: true }));
}

// Puts a stub into `fresh` where the element stands now, so that a morph leaves the element alone.
export function holdPlace(element, fresh) {
  const stub = element.cloneNode();
  const next = survivingSibling(element, fresh, "nextElementSibling");
  const previous = survivingSibling(element, fresh, "previousElementSibling");
  if (previous) previous.after(stub);
  else if (next) next.before(stub);
  else if (element.matches(":first-child, [data-card] + *")) fresh.prepend(stub);
  else fresh.append(stub);
}

// Returns the node in `fresh` that matches the nearest of the element's siblings to have one.
function survivingSibling(element, fresh, direction) {
  while ((element = element[direction])) {
    const same = element.id && fresh.querySelector(`#${element.id}`);
    if (same) return same;
  }
  return null;
}

export const refresh = coalesced(async () => {
  const wholePage = document.querySelector("#content [data-live]");
  const parts = await fetchParts(wholePage ? location.href : document.getElementById("status-bar").dataset.url);
  document.dispatchEvent(new Event("console:refreshing"));
  for (const fresh of parts?.querySelectorAll("[data-live]") ?? []) {
    const old = document.getElementById(fresh.id);
    if (old && old !== fresh) morph(old, fresh);
  }
  document.dispatchEvent(new Event("console:refreshed"));
}, 400);

// A refresh finds out why a socket was refused, and whether the user has signed in again in another tab.
document.addEventListener("console:refused", refresh);
setInterval(() => document.hidden || document.getElementById("signed-out").hidden || refresh(), RETRY_MS);
