// Steps through a task. The waterfall and the graph update at once, and the step's panel is then fetched.

import "./lazy.js";
import { on } from "./forms.js";
import { draw, edgeName } from "./graph.js";
import { coalesced, fetchParts } from "./live.js";
import { listen } from "./socket.js";

const PLAY_MS = 900;
const SCRUBBING_GAP_MS = 200; // Throttles panel loads while scrubbing, to keep the scrubber smooth.
const ROW_PX = 30; // As in playback.css.
const OVERSCAN_ROWS = 8;
const byId = (id) => document.getElementById(id);
const [player, scrubber, list, panel, playButton] = ["player", "scrubber", "waterfall", "step", "play"].map(byId);
let steps, highlight, drawnGraph, timer, firstRow;
let at = 0;
let lastSeq = Number(player.dataset.seq);

function loadSteps(page) {
  steps = [...page.getElementById("rows").content.querySelectorAll("a")].map((link) => ({
    link,
    seqs: link.dataset.seqs.split(" ").map(Number),
    node: link.dataset.node,
    from: JSON.parse(link.dataset.from),
  }));
  scrubber.max = steps.length;
  list.firstElementChild.style.height = `${steps.length * ROW_PX}px`;
  const drawing = page.getElementById("drawing").textContent;
  if (drawing !== drawnGraph) highlight = draw(byId("graph"), byId("zoom"), JSON.parse((drawnGraph = drawing)));
  firstRow = null;
  showRows();
}

// Only the visible rows are in the DOM, so a long task costs no more than a short one.
function showRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_PX) - OVERSCAN_ROWS);
  if (first === firstRow) return;
  firstRow = first;
  const visible = steps.slice(first, first + Math.ceil(list.clientHeight / ROW_PX) + 2 * OVERSCAN_ROWS);
  const [container, rows] = [list.firstElementChild, visible.map((step) => step.link.parentElement)];
  container.style.paddingTop = `${first * ROW_PX}px`;
  // Rows that remain visible are not reinserted, which avoids laying them out again.
  for (const row of [...container.children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, index) => container.children[index] === row || container.insertBefore(row, container.children[index] ?? null));
}
list.addEventListener("scroll", showRows);
addEventListener("resize", () => {
  firstRow = null;
  showRows();
});

// A link may name any event. An event that belongs to no step maps to the step before it.
function positionOf(seq) {
  const index = steps.findIndex((step) => step.seqs.includes(seq));
  return index >= 0 ? index : steps.findLastIndex((step) => step.seqs[0] <= seq);
}

const showPanel = coalesced(async () => {
  const [seq] = steps[at].seqs;
  const parts = await fetchParts(`${player.dataset.stepUrl}?step=${seq}`);
  if (!parts) return;
  panel.replaceChildren(...parts.body.children);
  panel.ariaBusy = seq === steps[at].seqs[0] ? null : "true";
  if (panel.ariaBusy) await new Promise((resolve) => setTimeout(resolve, SCRUBBING_GAP_MS));
}, 0);

// Browsers rate-limit `history.replaceState`.
const updateUrl = coalesced(async () => history.replaceState(null, "", `?step=${steps[at].seqs[0]}`), 350);

function markCurrentStep() {
  const { link, node } = steps[at];
  link.ariaCurrent = "step";
  scrubber.value = at + 1;
  const position = byId("position");
  position.textContent = position.dataset.text.replace("{at}", at + 1).replace("{count}", steps.length);
  scrubber.ariaValueText = `${position.textContent}: ${link.querySelector("b").textContent}`;

  const visited = new Set();
  const taken = new Set();
  let current = node;
  for (const step of steps.slice(0, at + 1)) {
    if (!node) current = step.node || current;
    visited.add(step.node);
    for (const from of step.from) {
      visited.add(from);
      taken.add(edgeName(from, step.node));
    }
  }
  highlight({ current: current || "__start__", visited, taken });
}

function goTo(position) {
  if (!steps.length) return;
  steps[at].link.ariaCurrent = null;
  at = Math.max(0, Math.min(steps.length - 1, position));
  list.scrollTop = Math.max((at + 2) * ROW_PX - list.clientHeight, Math.min(list.scrollTop, (at - 1) * ROW_PX));
  showRows();
  markCurrentStep();
  panel.ariaBusy = "true";
  showPanel();
  updateUrl();
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, PLAY_MS) : null;
  playButton.firstElementChild.hidden = playing;
  playButton.lastElementChild.hidden = !playing;
}

function advance() {
  if (!panel.ariaBusy) goTo(at + 1);
  if (at === steps.length - 1) setPlaying(false);
}

function togglePlaying() {
  if (!timer && at === steps.length - 1) goTo(0);
  setPlaying(!timer);
}

function jumpTo(position) {
  setPlaying(false);
  goTo(position);
}

on("click", "#play", togglePlaying);
on("click", "#back", () => jumpTo(at - 1));
on("click", "#forward", () => jumpTo(at + 1));
on("input", "#scrubber", () => jumpTo(scrubber.value - 1));
on("click", "#waterfall a", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  list.focus({ preventScroll: true }); // The row may leave the page, and would take the focus along.
  jumpTo(steps.findIndex((step) => step.link === link));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || target.closest("dialog, textarea, select")) return;
  // Elsewhere these keys scroll the page, which a long prompt needs.
  const inList = target.closest("#waterfall") && { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: Infinity };
  const destination = { ArrowLeft: at - 1, ArrowRight: at + 1, ...inList }[key];
  if (destination !== undefined) jumpTo(destination);
  else if (key === " " && !target.closest("button, summary")) togglePlaying();
  else return;
  event.preventDefault();
});

// Loads the new steps of a running task, and keeps the viewer's position.
const catchUp = coalesced(async () => {
  const parts = await fetchParts(location.pathname);
  if (!parts) return;
  const { seqs } = steps[at];
  for (const id of ["about", "timeline-title"]) byId(id).replaceWith(parts.getElementById(id));
  loadSteps(parts);
  at = positionOf(seqs[0]);
  markCurrentStep();
  if (steps[at].seqs.length > seqs.length || steps[at].link.classList.contains("node")) showPanel();
}, 1000);

loadSteps(document);
const linked = Number(new URLSearchParams(location.search).get("step"));
goTo(linked ? positionOf(linked) : steps.findIndex((step) => step.node));

if ("follows" in player.dataset) {
  listen(() => `${player.dataset.socket}?after=${lastSeq}`, {
    onMessage({ seq }) {
      if (!seq) return;
      lastSeq = seq;
      catchUp();
    },
  });
}
