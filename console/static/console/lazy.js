// Fills a <details data-loads="URL"> when it is first opened.

import { fetchParts } from "./live.js";

// `toggle` does not bubble.
document.addEventListener("toggle", async ({ target }) => {
  const place = target.open && target.dataset.loads && target.querySelector("[data-keep]:empty");
  if (!place) return;
  const parts = await fetchParts(target.dataset.loads).catch(() => null);
  if (parts) place.replaceChildren(...parts.body.children);
  else target.open = false;
}, true);
