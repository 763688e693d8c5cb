// Folds the steps of a comparison, and offers the rest of outputs that are too long for their row.

import { on } from "./forms.js";

on("click", "#aligned .fold", (button) => {
  button.ariaExpanded = button.ariaExpanded !== "true";
  // A parent comes before the lines inside it, unless it is on an earlier page.
  for (const line of document.querySelectorAll("#aligned > [data-parent]")) {
    const parent = document.querySelector(`#aligned > [data-line="${line.dataset.parent}"]`);
    line.hidden = Boolean(parent && (parent.hidden || parent.querySelector(".fold[aria-expanded=false]")));
  }
});

const outputs = [...document.querySelectorAll("#outputs .output")];
const whole = document.getElementById("whole-outputs");
function markLongOutputs() {
  if (whole.checked) return;
  for (const output of outputs) output.toggleAttribute("data-long", output.scrollHeight > output.clientHeight);
}
for (const output of outputs) new ResizeObserver(markLongOutputs).observe(output);
