// Keeps approval cards from moving during a refresh, so that a click lands on the intended card.

import { on } from "./forms.js";
import { nextSurvivingSibling, refresh } from "./live.js";
import { focusCard, isInViewport } from "./shortcuts.js";

const SETTLE_MS = 600; // About as long as it takes to notice a change, and hold back a click.
const cards = () => [...document.querySelectorAll("[data-card]")];
const top = (element) => element.getBoundingClientRect().top;
const touch = matchMedia("(hover: none)");
let before = new Map();
let anchors = [];
let focused = null;
let focusCandidates = []; // The cards that may take the keyboard focus after a decision, in order.
let ownDecision = false;
let byKeyboard = false;
addEventListener("keydown", () => (byKeyboard = true));
addEventListener("pointerdown", () => (byKeyboard = false));

const isInUse = (list) => touch.matches || list.matches(":hover, :focus-within");

document.addEventListener("console:refreshing", () => {
  const all = cards();
  before = new Map(all.map((card) => [card.id, { top: top(card), keep: card.dataset.keep }]));
  focused = document.activeElement?.closest("[data-card]");
  const finished = all.find((card) => card.dataset.finished);
  ownDecision = Boolean(finished);
  // After the user's own decision the next card moves up. Otherwise the current card stays where it is.
  const current = all.find((card) => card.matches(":hover")) ?? (focused && isInViewport(focused) ? focused : all.find(isInViewport));
  anchors = finished || !current || !(scrollY || isInUse(current.parentElement)) ? [] : all.slice(all.indexOf(current));
  focusCandidates = finished && focused === finished ? [...all.slice(all.indexOf(finished)), ...all.toReversed()] : [];
});

// A card that someone else decided leaves a gap of its size, so that the next card does not move.
document.addEventListener("console:morphing", ({ target: old, detail: fresh }) => {
  const gone = [...old.querySelectorAll(":scope > [data-card]")].filter((card) => !fresh.querySelector(`#${card.id}`));
  if (ownDecision || !isInUse(old)) return;
  for (const card of gone.filter(isInViewport).toReversed()) {
    const next = nextSurvivingSibling(card, fresh);
    if (!next?.matches("[data-card]")) continue;
    const gap = card.matches("[data-gap]") ? card : gapFor(card);
    next.before(gap.cloneNode());
  }
});

function gapFor(card) {
  const gap = Object.assign(document.createElement("div"), { id: `gap-${card.id}`, className: "gap", tabIndex: -1 });
  Object.assign(gap.dataset, { card: "", gap: "", keep: "" });
  gap.style.height = `${card.getBoundingClientRect().height}px`;
  const notice = card.querySelector("[data-gone]");
  gap.append(Object.assign(notice, { hidden: false, className: "" }));
  before.set(gap.id, before.get(card.id));
  anchors = anchors.map((anchor) => (anchor === card ? gap : anchor));
  card.replaceWith(gap);
  if (focused === card) focused = gap;
  return gap;
}

document.addEventListener("console:refreshed", () => {
  const anchor = anchors.find((card) => card.isConnected);
  if (anchor) scrollBy(0, top(anchor) - before.get(anchor.id).top);
  if (byKeyboard) focusCard(focusCandidates.find((card) => card.isConnected));
  if (focused?.isConnected && document.activeElement === document.body) focused.focus({ preventScroll: true });

  // A card that is new, changed or moved ignores decisions for a moment.
  for (const card of cards()) {
    const previous = before.get(card.id);
    if (previous?.keep === card.dataset.keep && Math.abs(top(card) - previous.top) < 2) continue;
    card.dataset.settling = "";
    clearTimeout(card.settleTimer);
    card.settleTimer = setTimeout(() => delete card.dataset.settling, SETTLE_MS);
  }
  updateCounts();
});

on("click", "[data-settling] [name=decision]", (_, event) => event.preventDefault());
on("pointerout", ":has(> [data-gap])", (list, event) => list.contains(event.relatedTarget) || refresh());

function updateCounts() {
  for (const counter of document.querySelectorAll("[data-counts]")) {
    counter.textContent = new FormData(counter.closest("form")).getAll(counter.dataset.counts).length;
  }
}
// Deferred, to run after the select-all handler and after a reset.
for (const type of ["change", "reset", "pageshow"]) addEventListener(type, () => setTimeout(updateCounts));
