// Every page: the status bar, the level switch and the prompts for new approvals.

import "./cards.js";
import { on } from "./forms.js";
import { refresh } from "./live.js";
import { listen } from "./socket.js";

const bar = () => document.getElementById("status-bar").dataset;
const prompts = () => [...document.querySelectorAll("[data-prompt]")];
const newestPrompt = () => Math.max(0, ...prompts().map((prompt) => Number(prompt.dataset.prompt)));
const title = document.title;
let lastSeenId = newestPrompt();

function updatePrompts() {
  document.title = Number(bar().pending) ? `(${bar().pending}) ${title}` : title;
  for (const prompt of prompts()) {
    const id = Number(prompt.dataset.prompt);
    prompt.hidden = id <= lastSeenId || document.querySelector(`#approval-${id}, #todo-${id}, #inbox`) !== null;
  }
}
updatePrompts();
document.addEventListener("console:refreshed", updatePrompts);
on("click", "[data-dismiss]", () => {
  lastSeenId = newestPrompt();
  updatePrompts();
});

listen(() => "/ws/console/", {
  onOpen: refresh,
  onClose: refresh, // Tells a lost session from a lost connection, and polls where sockets are blocked.
  onMessage: ({ kind }) => (kind !== "ping" || document.querySelector("[data-polled]")) && refresh(),
});

const dialog = document.getElementById("level-switch");
let levelChosen = false;
function markCurrentLevel() {
  const agent = dialog.querySelector("select").value;
  const current = agent ? JSON.parse(bar().agentLevels)[agent] : bar().level;
  for (const mark of dialog.querySelectorAll("[data-now]")) mark.hidden = mark.dataset.now !== current;
  return current;
}
on("click", "[data-opens-level]", (button) => {
  const { agent, level } = dialog.querySelector("form").elements;
  agent.value = button.dataset.opensLevel;
  level.value = markCurrentLevel();
  levelChosen = false;
  dialog.showModal();
  dialog.querySelector("input:checked").focus();
});
on("click", "#level-switch [name=level]", () => (levelChosen = true));
on("change", "#level-agent", ({ form }) => {
  const current = markCurrentLevel();
  // The preselected level may be the intended one, so only a stricter level replaces it.
  if (!levelChosen && current < form.elements.level.value) form.elements.level.value = current;
});
on("click", "[data-closes]", (button) => button.closest("dialog").close());

on("click", "[data-theme]", () => {
  const root = document.documentElement;
  Alpine.$data(root).switchTheme(root.classList.contains("dark") ? "light" : "dark");
});

// In a short window, the expanded section may be below the visible area.
const links = document.querySelector("#sidebar .links");
const expanded = links.querySelector("[open]");
if (expanded) links.scrollTop = expanded.getBoundingClientRect().bottom - links.getBoundingClientRect().bottom;
