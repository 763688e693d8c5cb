// Keyboard shortcuts. `data-key` marks a control of a card, and `data-page-key` one of the page.

const TEXT_INPUTS = "textarea, select, input:not([type=checkbox]), dialog *";

export function focusCard(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

export function isInViewport(element) {
  const box = element.getBoundingClientRect();
  return box.bottom > 0 && box.top < innerHeight;
}

function moveFocus(from, forward) {
  const all = [...document.querySelectorAll("[data-card]")].filter((card) => card === from || !card.matches("[data-gap]"));
  focusCard(from && isInViewport(from) ? all[all.indexOf(from) + (forward ? 1 : -1)] : (all.find(isInViewport) ?? all[0]));
  return all.length > 0;
}

function activate(control) {
  if (!control?.checkVisibility()) return false;
  if (control.matches(TEXT_INPUTS)) control.focus();
  else control.click();
  return true;
}

// Returns whether the key was handled.
function handleKey(key, card, { repeat }) {
  if (key === "j" || key === "k") return moveFocus(card, key === "j");
  const control = card?.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return activate(document.querySelector(`[data-page-key="${CSS.escape(key)}"]`));
  // Never act on an auto-repeated key, or on a card outside the viewport.
  if (repeat || !isInViewport(card)) return true;
  return activate(control);
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey || !event.key) return;
  const card = event.target.closest("[data-card]");
  const modified = event.ctrlKey || event.metaKey;
  if (card && event.key === "Escape") {
    event.target.closest("form")?.querySelector("[data-shows=start]")?.click();
    focusCard(card);
  } else if (card && modified && event.key === "Enter" && event.target.matches("input, select")) {
    event.preventDefault();
    event.target.form?.querySelector("button:not([type=button])")?.click();
  } else if (!modified && !event.target.matches(TEXT_INPUTS) && handleKey(event.key, card, event)) {
    event.preventDefault();
  }
});
