// Keeps approval cards still while the page is redrawn around them, so that a click lands where it was aimed.

import { on } from "./forms.js";
import { nextThatStays, refresh } from "./live.js";
import { goTo, inSight } from "./shortcuts.js";

const SETTLE_MS = 600; // About as long as it takes to notice a change, and hold back a click.
const cards = () => [...document.querySelectorAll("[data-card]")];
const top = (element) => element.getBoundingClientRect().top;
const touch = matchMedia("(hover: none)");
let before = new Map();
let anchors = [];
let focused = null;
let heirs = []; // Where the keyboard goes on after a decision.
let ownDecision = false;
let byKeyboard = false;
addEventListener("keydown", () => (byKeyboard = true));
addEventListener("pointerdown", () => (byKeyboard = false));

const attended = (list) => touch.matches || list.matches(":hover, :focus-within");

document.addEventListener("console:refreshing", () => {
  const all = cards();
  before = new Map(all.map((card) => [card.id, { top: top(card), keep: card.dataset.keep }]));
  focused = document.activeElement?.closest("[data-card]");
  const finished = all.find((card) => card.dataset.finished);
  ownDecision = Boolean(finished);
  // After one's own decision the next card takes its place. Otherwise the card that one is at keeps its own.
  const at = all.find((card) => card.matches(":hover")) ?? (focused && inSight(focused) ? focused : all.find(inSight));
  anchors = finished || !at || !(scrollY || attended(at.parentElement)) ? [] : all.slice(all.indexOf(at));
  heirs = finished && focused === finished ? [...all.slice(all.indexOf(finished)), ...all.toReversed()] : [];
});

// A card that someone else has decided leaves a gap of its size, for as long as that spares the next a move.
document.addEventListener("console:morphing", ({ target: old, detail: fresh }) => {
  const gone = [...old.querySelectorAll(":scope > [data-card]")].filter((card) => !fresh.querySelector(`#${card.id}`));
  if (ownDecision || !attended(old)) return;
  for (const card of gone.filter(inSight).toReversed()) {
    const next = nextThatStays(card, fresh);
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
  if (byKeyboard) goTo(heirs.find((card) => card.isConnected));
  if (focused?.isConnected && document.activeElement === document.body) focused.focus({ preventScroll: true });

  // Whatever is new, has changed or had to move takes no decision for a moment.
  for (const card of cards()) {
    const was = before.get(card.id);
    if (was?.keep === card.dataset.keep && Math.abs(top(card) - was.top) < 2) continue;
    card.dataset.settling = "";
    clearTimeout(card.settled);
    card.settled = setTimeout(() => delete card.dataset.settling, SETTLE_MS);
  }
  count();
});

on("click", "[data-settling] [name=decision]", (_, event) => event.preventDefault());
on("pointerout", ":has(> [data-gap])", (list, event) => list.contains(event.relatedTarget) || refresh());

function count() {
  for (const place of document.querySelectorAll("[data-counts]")) {
    place.textContent = new FormData(place.closest("form")).getAll(place.dataset.counts).length;
  }
}
// Later than the handler that ticks all boxes, and than a reset.
for (const type of ["change", "reset", "pageshow"]) addEventListener(type, () => setTimeout(count));
