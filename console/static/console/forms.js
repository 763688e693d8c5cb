// Sends each form marked `data-send` without leaving the page (console/admin/views.py answers), and
// handles the small controls inside forms.

import { refresh } from "./live.js";
import { unsentMessage } from "./session.js";

export function on(type, selector, handler) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  });
}

let toastTimer;
export function toast(text) {
  const element = document.getElementById("toast");
  Object.assign(element, { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), Math.max(4000, 80 * text.length));
}

// A form keeps its idempotency key until it succeeds, so the server can tell a retry from a new request.
let idempotencyKeys = new WeakMap();
addEventListener("pageshow", ({ persisted }) => persisted && (idempotencyKeys = new WeakMap()));
on("formdata", "form[method=post]", (form, { formData }) => {
  if (!idempotencyKeys.has(form)) idempotencyKeys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  formData.set("idempotency_key", idempotencyKeys.get(form));
});

// The response can arrive between two quick key presses. After a success a form therefore ignores
// submits for a moment, unless the user types or clicks in it.
const COOLDOWN_MS = 2000;
const cooldownUntil = new WeakMap();
for (const type of ["input", "pointerdown"]) on(type, "form", (form) => cooldownUntil.delete(form));

async function send(form, button) {
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const data = new FormData(form, button);
  const upload = form.querySelector("[type=file]:enabled");
  const bytes = [...(upload?.files ?? [])].reduce((sum, file) => sum + file.size, 0);
  // The server would close the connection early, and the browser would not show its response.
  if (bytes > upload?.dataset.mostBytes) return { error: upload.dataset.overLimit };
  const body = upload ? data : new URLSearchParams(data);
  try {
    const response = await fetch(url, { method: "POST", body, redirect: "manual" });
    const result = response.type === "opaqueredirect" ? { signed_out: true } : await response.json();
    if (result.signed_out) return { error: unsentMessage(form) };
    return result.detail ? { error: result.detail } : result; // The first comes from before any view.
  } catch {
    return { error: document.getElementById("no-answer").textContent };
  }
}

function revealError(element) {
  for (let fold = element; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  const controls = "input:not([type=hidden]), select, textarea";
  const field = element.matches(controls) ? element : element.querySelector(controls);
  if (!field) element.tabIndex = -1;
  (field ?? element).focus();
  // At the window's edge, the field or the reason below it could be behind a sticky bar.
  if (!element.closest("[data-card], dialog")) element.scrollIntoView({ block: "center" });
}

// Any other form reloads with its errors. `p.errornote` is left out, since it only says that there are some.
const firstError = document.querySelector("#content form :is([aria-invalid=true], .errors, div.errornote)");
if (firstError) addEventListener("load", () => revealError(firstError));

on("submit", "form[data-send]", async (form, event) => {
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (form.closest("[data-closed]")) return;
  if (form.ariaBusy || performance.now() < cooldownUntil.get(form) || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  const result = await send(form, event.submitter);
  form.ariaBusy = null;

  form.querySelector("[data-error]").replaceChildren(result.error ?? "");
  form.querySelector("[data-error]").hidden = !result.error;
  for (const field of form.elements) {
    // A disabled field may have the same name, as another agent's has in the start form.
    field.ariaInvalid = field.name === result.field && !field.matches(":disabled") ? "true" : null;
  }
  const refused = form.querySelector("[aria-invalid]");
  if (refused) revealError(refused);
  if (result.go_to) return location.assign(result.go_to);
  if (!result.error || result.field === "idempotency_key") idempotencyKeys.delete(form);
  if (!result.error) {
    cooldownUntil.set(form, performance.now() + COOLDOWN_MS);
    form.reset();
    form.closest("[data-keep]")?.setAttribute("data-finished", "true");
    form.closest("dialog")?.close();
  }
  if (result.notice) toast(result.notice);
  if (result.reveal) {
    const output = form.querySelector("[data-reveal]");
    output.textContent = result.reveal;
    output.parentElement.hidden = false;
  }
  refresh();
});

// The second click of a double click could land on the next card, which has just moved up.
on("click", "form[data-send] button", (_, event) => event.detail > 1 && event.preventDefault());

on("keydown", "form[data-send] textarea:not([data-no-shortcut])", (field, event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  field.form.requestSubmit(field.form.querySelector("button:not([type=button])"));
});

on("click", "[data-shows]", (button) => {
  for (const panel of button.closest("footer").querySelectorAll("[data-panel]")) {
    panel.hidden = panel.dataset.panel !== button.dataset.shows;
    if (!panel.hidden) panel.querySelector("textarea, select, input:not([type]), [data-shows]")?.focus();
  }
  button.dispatchEvent(new Event("console:panel", { bubbles: true }));
});

on("click", "[data-drops]", (button) => {
  button.closest("[data-keep]").dataset.finished = "true";
  refresh();
});

on("change", "[data-checks]", (all) => {
  for (const box of all.form.elements) if (box.name === all.dataset.checks && !box.disabled) box.checked = all.checked;
});

on("click", "[data-fills]", (button) => {
  for (const group of button.closest("details").querySelectorAll("[role=radiogroup]:not(:has(:checked))")) {
    group.querySelector(`[value=${button.dataset.fills}]`).checked = true;
  }
});

on("click", "[data-sets]", (button) => {
  for (const [name, value] of new URLSearchParams(button.dataset.sets)) button.form.elements[name].value = value;
});
