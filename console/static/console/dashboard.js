// Keeps the charts current, and shows the values of the period under the pointer.
//
// They change every few seconds at most, so they refresh on a timer and not on each task event.

import { coalesced, fetchParts, morph } from "./live.js";

const REFRESH_MS = 5000;
const figures = document.getElementById("figures");
const readout = document.getElementById("readout");

const redraw = coalesced(async () => {
  const fresh = !document.hidden && (await fetchParts(figures.dataset.url))?.getElementById("figures");
  if (fresh) morph(figures, fresh);
}, 0);
setInterval(redraw, REFRESH_MS);
document.addEventListener("visibilitychange", redraw);

document.addEventListener("pointermove", ({ target, clientX }) => {
  const plot = target.closest?.(".plot");
  readout.hidden = !plot;
  if (!plot) return;
  const box = plot.getBoundingClientRect();
  const { rows } = figures.querySelector("#periods tbody");
  const index = Math.floor(((clientX - box.left) / box.width) * rows.length);
  const { cells } = rows[Math.max(0, Math.min(index, rows.length - 1))];
  readout.textContent = `${cells[plot.dataset.column].textContent} · ${cells[0].textContent}`;
  const left = Math.min(clientX - readout.offsetWidth / 2, innerWidth - readout.offsetWidth - 16);
  readout.style.translate = `${Math.max(left, 8)}px ${box.bottom + 2}px`;
});
addEventListener("scroll", () => (readout.hidden = true), { capture: true, passive: true });
