// Keys for approval cards. `data-key` marks a control of a card, and `data-page-key` one of the page.

const TYPING = "textarea, select, input:not([type=checkbox]), dialog *";

export function goTo(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

export function inSight(element) {
  const box = element.getBoundingClientRect();
  return box.bottom > 0 && box.top < innerHeight;
}

function step(from, forward) {
  const all = [...document.querySelectorAll("[data-card]")].filter((card) => card === from || !card.matches("[data-gap]"));
  goTo(from && inSight(from) ? all[all.indexOf(from) + (forward ? 1 : -1)] : (all.find(inSight) ?? all[0]));
  return all.length > 0;
}

function press(control) {
  if (!control?.checkVisibility()) return false;
  if (control.matches(TYPING)) control.focus();
  else control.click();
  return true;
}

// Whether the key meant something here.
function obey(key, card, { repeat }) {
  if (key === "j" || key === "k") return step(card, key === "j");
  const control = card?.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return press(document.querySelector(`[data-page-key="${CSS.escape(key)}"]`));
  // Nothing is approved by a key that is held down, or on a card that is out of sight.
  if (repeat || !inSight(card)) return true;
  return press(control);
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey || !event.key) return;
  const card = event.target.closest("[data-card]");
  const modified = event.ctrlKey || event.metaKey;
  if (card && event.key === "Escape") {
    event.target.closest("form")?.querySelector("[data-shows=start]")?.click();
    goTo(card);
  } else if (card && modified && event.key === "Enter" && event.target.matches("input, select")) {
    event.preventDefault();
    event.target.form?.requestSubmit();
  } else if (!modified && !event.target.matches(TYPING) && obey(event.key, card, event)) {
    event.preventDefault();
  }
});
