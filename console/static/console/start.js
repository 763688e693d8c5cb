// The form that starts a task. Each agent has its own fields. One that takes no message has the box for the
// request only for JSON.
const start = document.getElementById("start");
const { agent, input, json } = start.elements;
const attach = document.getElementById("start-attach");
let prefilled = "";
const adaptToAgent = () => {
  const example = agent.selectedOptions[0].dataset.example ?? "";
  for (const part of start.querySelectorAll("[data-about], [data-unless-json]")) {
    const { about = agent.value, unlessJson } = part.dataset;
    part.hidden = part.disabled = about !== agent.value || (json.checked && unlessJson !== undefined);
  }
  if (input.value === prefilled) input.value = example;
  prefilled = example;
  input.parentElement.hidden = input.disabled = example !== "" && !json.checked;
  attach.hidden = attach.disabled = example !== "" || json.checked;
};
for (const choice of [agent, json]) choice.addEventListener("change", adaptToAgent);
for (const sample of start.querySelectorAll("[data-sample]")) {
  sample.addEventListener("click", () => {
    json.checked = false;
    adaptToAgent();
    input.value = prefilled = sample.textContent;
    input.focus();
  });
}
adaptToAgent();
