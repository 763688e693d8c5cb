// A task's steps. The socket signals new events; the steps after the last one drawn are then fetched.

import "./lazy.js";
import { coalesced, fetchParts, morph, refresh } from "./live.js";
import { listen } from "./socket.js";

const list = document.getElementById("steps");
const streams = new Map(); // By call: {attempt, text, length}
let drawnSeq = 0;
let receivedSeq = Number(list.dataset.seq);

const catchUp = coalesced(async () => {
  const batch = (await fetchParts(`${list.dataset.url}?after=${drawnSeq}`))?.querySelector("ol");
  if (!batch) return;
  for (const step of [...batch.children]) draw(step);
  drawnSeq = Number(batch.dataset.seq);
  showStreams();
  if (drawnSeq < Number(batch.dataset.lastSeq)) catchUp();
}, 60);

function draw(step) {
  const old = document.getElementById(step.id);
  if (old) return morph(old, step);
  // Nodes run side by side, so a call goes under its own node, which need not be the last.
  const { place } = step.dataset;
  const sibling = place && [...list.querySelectorAll(`[data-place="${CSS.escape(place)}"]`)].pop();
  if (sibling) sibling.after(step);
  else list.append(step);
}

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
