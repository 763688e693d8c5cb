// Fills a <details data-loads="URL"> when it is first opened.

import { fetchParts } from "./live.js";

// `toggle` does not bubble.
document.addEventListener("toggle", async ({ target }) => {
  const container = target.open && target.dataset.loads && target.querySelector("[data-keep]:empty");
  if (!container) return;
  const parts = await fetchParts(target.dataset.loads).catch(() => null);
  if (parts) container.replaceChildren(...parts.body.children);
  else target.open = false;
}, true);
