// Brings a card that arrives on a task's page into view. A reader who is busy gets a button that leads to it instead.

import { on } from "./forms.js";

const READABLE_PX = 360; // A card's title, its first arguments and its buttons.
const NOTICEABLE_PX = 160;
const pointer = document.getElementById("to-card");
const cards = () => [...document.querySelectorAll("#thread .card:not([data-finished], [data-closed])")];
const top = (element) => element.getBoundingClientRect().top;
const unfolded = new Set(); // The <details> that the reader has used.
let known = new Set();
let typing = null;

function shows(card, pixels) {
  const box = card.getBoundingClientRect();
  return Math.min(box.bottom, innerHeight) - Math.max(box.top, 0) >= Math.min(pixels, box.height - 1);
}

function isBusy() {
  const hasDraft = [...document.querySelectorAll("#thread textarea")].some((box) => box.value !== box.defaultValue);
  const isReading = [...unfolded].some((each) => each.open && each.checkVisibility()) || !getSelection().isCollapsed;
  return typing || hasDraft || isReading || document.querySelector("dialog[open]");
}

function updatePointer() {
  pointer.hidden = !cards().length || cards().some((card) => shows(card, NOTICEABLE_PX));
}

on("click", "#content summary", (summary) => unfolded.add(summary.parentElement));
on("click", "[data-unfolds=all]", () => document.querySelectorAll(".folds > details").forEach((each) => unfolded.add(each)));
on("click", "#to-card", () => {
  cards()[0]?.focus({ preventScroll: true });
  cards()[0]?.scrollIntoView();
});

document.addEventListener("console:refreshing", () => {
  known = new Set(cards().map((card) => card.id));
  const field = document.activeElement.closest("#content :is(textarea, input)");
  typing = field && { field, top: top(field) };
});

document.addEventListener("console:refreshed", () => {
  const arrived = cards().find((card) => !known.has(card.id));
  // A card goes in above the box for the next message, and would push that down.
  if (arrived && typing?.field.isConnected) scrollBy(0, top(typing.field) - typing.top);
  const atAnother = cards().some((card) => known.has(card.id) && shows(card, NOTICEABLE_PX));
  if (arrived && !atAnother && !isBusy() && !shows(arrived, READABLE_PX)) {
    document.getElementById("earlier")?.removeAttribute("open");
    if (!shows(arrived, READABLE_PX)) arrived.scrollIntoView({ block: "nearest" });
  }
  updatePointer();
});

for (const type of ["scroll", "resize", "toggle"]) addEventListener(type, updatePointer, { capture: true, passive: true });
updatePointer();
