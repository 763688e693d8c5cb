// The filters of the lists of tasks and threads, and of the audit log.

import { fetchParts } from "./live.js";

const form = document.querySelector("form.search");
const times = [...form.querySelectorAll("[type=datetime-local]")];

for (const input of times.filter(({ dataset }) => dataset.at)) {
  const at = new Date(input.dataset.at);
  input.value = new Date(at - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

form.addEventListener("formdata", ({ formData }) => {
  for (const { name, value } of times) if (value) formData.set(name, new Date(value).toJSON() ?? value);
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// One request scans a limited range. This repeats it until there is a match, or the user stops it.
let searching = false;
document.addEventListener("click", async (event) => {
  const link = event.target.closest("#further");
  if (!link || searching || event.ctrlKey || event.metaKey) return; // A second click follows the link.
  event.preventDefault();
  searching = true;
  link.textContent = link.dataset.stop;
  let { href } = link;
  for (;;) {
    const parts = await fetchParts(href).catch(() => null);
    const searched = parts?.querySelector("#searched.empty");
    if (!searched) break;
    document.querySelector("#searched time").replaceWith(searched.querySelector("time"));
    href = link.href = parts.getElementById("further").getAttribute("href");
  }
  location.assign(href);
});
addEventListener("pageshow", ({ persisted }) => persisted && searching && location.reload());
