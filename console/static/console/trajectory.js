// A task's steps, as a tree. The socket signals new events; the rows that those have changed are then fetched.

import { on } from "./forms.js";
import { coalesced, fetchParts, morph, refresh } from "./live.js";
import { listen } from "./socket.js";

const list = document.getElementById("steps");
const streams = new Map(); // By call: {attempt, text, length}
const chosen = new WeakSet(); // The <details> that the reader has used, and that therefore stay as they are.
let unfoldsNewRows = false;
let drawnSeq = 0;
let receivedSeq = Number(list.dataset.seq);

const lineOf = (row) => row.querySelector(":scope > details");
const contentOf = (row) => row.querySelector(":scope > details .step-details");

const catchUp = coalesced(async () => {
  const began = performance.now();
  let seq;
  for (let start = 0; seq === undefined || start; ) {
    const batch = (await fetchParts(`${list.dataset.url}?after=${drawnSeq}&start=${start}`))?.querySelector("ol");
    if (!batch) return;
    for (const row of [...batch.children]) draw(row);
    // Later batches may know of later events, which the rows of the first do not show yet.
    seq ??= Number(batch.dataset.seq);
    start = Number(batch.dataset.rest);
  }
  const isUpdate = drawnSeq > 0;
  drawnSeq = seq;
  document.getElementById("folding").hidden = !list.querySelector(".folds");
  showStreams();
  // The longer the task, the more each update costs the server.
  if (isUpdate) await new Promise((resolve) => setTimeout(resolve, Math.min(2000, performance.now() - began)));
}, 60);

function draw(fresh) {
  const old = document.getElementById(fresh.id);
  const row = old ?? fresh;
  if (old) update(old, fresh);
  else if (unfoldsNewRows && row.matches(".folds")) lineOf(row).open = true;
  for (const id of row.dataset.replaces?.split(" ") ?? []) document.getElementById(id)?.remove();
  place(row);
  if (!lineOf(row)) return;

  // What was unfolded for the reader stays so, or the page would jump after each decision.
  if (row.dataset.unfolded && !chosen.has(lineOf(row))) lineOf(row).open = true;
  const details = contentOf(row)?.parentElement;
  if (details && !chosen.has(details)) details.open = Boolean(row.dataset.open);
  loadDetails(row);

  const stream = row.querySelector(":scope > .stream");
  if (!row.dataset.streams) stream?.remove();
  else if (!stream) {
    const text = Object.assign(document.createElement("p"), { className: "verbatim stream" });
    text.dataset.stream = row.dataset.streams;
    lineOf(row).after(text);
  }
}

// Only the row's own line and details: the rows inside it come by themselves.
function update(row, fresh) {
  const [line, freshLine] = [row, fresh].map(lineOf);
  const beginsToFold = fresh.matches(".folds") && !row.matches(".folds");
  for (const name of row.getAttributeNames()) if (!fresh.hasAttribute(name)) row.removeAttribute(name);
  for (const { name, value } of fresh.attributes) row.setAttribute(name, value);
  if (!line) return;
  if (beginsToFold) {
    freshLine.open = unfoldsNewRows || (chosen.has(line) && line.open);
    return line.replaceWith(freshLine);
  }
  line.firstElementChild.replaceChildren(...freshLine.firstElementChild.childNodes);
  if (contentOf(fresh)?.dataset.version) morph(contentOf(row), contentOf(fresh));
}

function place(row) {
  const parent = row.dataset.parent && document.getElementById(row.dataset.parent);
  const siblings = parent ? (parent.querySelector(":scope > ol") ?? parent.appendChild(document.createElement("ol"))) : list;
  if (row.parentElement === siblings) return;
  let next = null;
  for (let each = siblings.lastElementChild; Number(each?.dataset.seq) > Number(row.dataset.seq); ) {
    [next, each] = [each, each.previousElementSibling];
  }
  siblings.insertBefore(row, next);
}

async function loadDetails(row) {
  const content = contentOf(row);
  const isCurrent = (version) => Number(content.dataset.version) >= Number(version);
  if (!content?.parentElement.open || isCurrent(row.dataset.version)) return;
  const parts = await fetchParts(`${list.dataset.detailsUrl}?step=${row.dataset.seq}`).catch(() => null);
  const fresh = parts?.querySelector(".step-details");
  if (fresh && !isCurrent(fresh.dataset.version)) morph(content, fresh);
  else if (!content.dataset.version) content.parentElement.open = false;
}

// `toggle` does not bubble.
list.addEventListener("toggle", ({ target }) => loadDetails(target.closest(".step")), true);
list.addEventListener("click", ({ target }) => {
  for (let each = target.closest("details"); each; each = each.parentElement.closest("details")) chosen.add(each);
});

on("click", "[data-unfolds]", (button) => {
  unfoldsNewRows = button.dataset.unfolds === "all";
  for (const line of list.querySelectorAll(".folds > details")) {
    chosen.add(line);
    line.open = unfoldsNewRows;
  }
});

function receive({ call, attempt, offset, text }) {
  let stream = streams.get(call);
  if (stream?.attempt > attempt) return;
  if (stream?.attempt !== attempt) streams.set(call, (stream = { attempt, text: "", length: 0 }));
  // Offsets count code points. Text that was missed is not sent again; the whole reply follows as an event.
  const points = [...text];
  stream.text += (offset > stream.length ? "…" : "") + points.slice(Math.max(0, stream.length - offset)).join("");
  stream.length = Math.max(stream.length, offset + points.length);
  showStreams();
}

function showStreams() {
  for (const [call, { text }] of streams) {
    const place = list.querySelector(`[data-stream="${call}"]`);
    if (place) place.textContent = text;
    else if (document.getElementById(`call-${call}`)) streams.delete(call);
  }
}

listen(() => `${list.dataset.socket}?after=${Math.max(receivedSeq, drawnSeq)}`, {
  onClose: catchUp,
  onMessage({ kind, seq, data }) {
    if (kind === "delta") receive(data);
    if (!seq) return;
    receivedSeq = seq;
    catchUp();
    refresh();
  },
});
catchUp();
