// Keeps approval cards from moving during a refresh, so that a click lands on the intended card, and says
// what became of one that someone else decided.

import { on } from "./forms.js";
import { fetchParts, holdPlace, refresh } from "./live.js";
import { focusCard, isInViewport } from "./shortcuts.js";

const SETTLE_MS = 600; // About as long as it takes to notice a change, and hold back a click.
const MAX_GAPS = 3;
const BODY_PADDING = 14;
const FIRST_LINES = 160; // How much of long arguments is on screen before the buttons are.
const MAX_OUTCOMES = 10; // Each takes a request.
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
  ownDecision = Boolean(finished) && !finished.matches("[data-gap], [data-closed]");
  // After the user's own decision the next card moves up. Otherwise the current card stays where it is.
  const current = all.find((card) => card.matches(":hover")) ?? (focused && isInViewport(focused) ? focused : all.find(isInViewport));
  anchors = finished || !current || !(scrollY || isInUse(current.parentElement)) ? [] : all.slice(all.indexOf(current));
  focusCandidates = finished && focused === finished ? [...all.slice(all.indexOf(finished)), ...all.toReversed()] : [];
});

// A card in view that someone else decided leaves a notice. While the list is in use, that fills the card's
// place, so that the next card does not move.
document.addEventListener("console:morphing", ({ target: old, detail: fresh }) => {
  const all = [...old.querySelectorAll("[data-card]")];
  const gone = all.filter((card) => !fresh.querySelector(`#${card.id}`) && !card.dataset.finished && isInViewport(card));
  if (ownDecision) return;
  for (const card of isInUse(old) ? gone : gone.slice(-MAX_GAPS)) {
    const keepsHeight = isInUse(old) && all.slice(all.indexOf(card)).some((next) => fresh.querySelector(`#${next.id}`));
    const gap = card.matches("[data-gap]") ? card : gapFor(card);
    if (!keepsHeight) gap.style.height = "";
    holdPlace(gap, fresh);
  }
});

function gapFor(card) {
  const gap = Object.assign(document.createElement("div"), { id: `gap-${card.id}`, className: "gap", tabIndex: -1 });
  Object.assign(gap.dataset, { card: "", gap: "", keep: "" });
  gap.style.height = `${card.getBoundingClientRect().height}px`;
  const notice = Object.assign(card.querySelector("[data-gone]"), { hidden: false });
  notice.querySelector("[data-title]").append(...card.querySelector("h2").childNodes);
  gap.append(notice);
  showOutcome(notice);
  before.set(gap.id, before.get(card.id));
  anchors = anchors.map((anchor) => (anchor === card ? gap : anchor));
  card.replaceWith(gap);
  if (focused === card) focused = gap;
  return gap;
}

// The list no longer has the approval, so its own page must say who decided it, and how.
async function showOutcome(notice) {
  const page = await fetchParts(notice.querySelector("a").href).catch(() => null);
  const outcome = page?.querySelector("[data-outcome]");
  const slot = notice.querySelector("[data-outcome-slot]");
  if (outcome) slot.replaceChildren(...outcome.children);
  // It is still pending, and has only left a filtered list.
  else if (page) notice.querySelector("[data-verdict]").textContent = notice.dataset.stillPending;
}

// Only the open panel's buttons are always in view, so a notice goes beside those.
function showNoticesAtButtons(card) {
  const bar = card.querySelector("[data-panel]:not([hidden]) .bar");
  bar?.prepend(...card.querySelectorAll("[data-gone], [data-changed]"));
  if (card.matches(":focus-within") && isInViewport(card)) bar?.scrollIntoView({ block: "nearest" });
}
on("console:panel", "[data-card]", showNoticesAtButtons);
// The focus alone scrolls only as far as a box's first line, which may be behind the buttons.
on("console:panel", "[data-card]", (card) => {
  card.querySelector("[data-panel]:not([hidden], [data-panel=start])")?.scrollIntoView({ block: "nearest" });
});
on("console:outdated", "[data-card]", (card) => {
  showNoticesAtButtons(card);
  if (card.dataset.closed) showOutcome(card.querySelector("[data-gone]"));
});

// Nobody should be offered Approve before they can read what they would approve.
function clearance(card) {
  const subject = card.querySelector(".subject") ?? card.querySelector(".body > .stack");
  const box = subject.getBoundingClientRect();
  return Math.ceil(box.top - top(card) + Math.min(box.height, FIRST_LINES) + BODY_PADDING);
}

function placeStickyParts() {
  const footers = [...document.querySelectorAll("[data-card] > footer")];
  const below = document.querySelector("header.top").offsetHeight;
  // All are measured before any is changed, so that the page is laid out once.
  for (const [card, clear] of footers.map(({ parentElement }) => [parentElement, clearance(parentElement)])) {
    card.style.setProperty("--clear", `${clear}px`);
    card.style.setProperty("--below", `${below}px`);
  }
  for (const footer of footers) {
    const covered = footer.previousElementSibling.getBoundingClientRect().bottom - top(footer);
    footer.toggleAttribute("data-covers", covered > BODY_PADDING);
  }
}
for (const type of ["scroll", "resize", "pageshow", "toggle", "console:panel", "console:refreshed"]) {
  addEventListener(type, placeStickyParts, { capture: true, passive: true });
}
placeStickyParts();
document.fonts.ready.then(placeStickyParts);

// A bulk review keeps its rows. One that was decided or edited meanwhile is unticked, and says so.
document.addEventListener("console:refreshed", () => {
  const review = document.getElementById("review");
  if (!review || review.ariaBusy) return;
  const current = document.getElementById("review-current").dataset.cards.split(" ");
  const outdated = [...review.querySelectorAll("[name=card]:enabled")].filter((box) => !current.includes(box.value));
  for (const [index, box] of outdated.entries()) {
    Object.assign(box, { checked: false, disabled: true });
    const notice = Object.assign(box.closest("li").querySelector("[data-gone]"), { hidden: false });
    if (index < MAX_OUTCOMES) showOutcome(notice);
    review.querySelector("[data-outdated]").hidden = false;
  }
});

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
