// Writes each <time> in the viewer's zone and language.

const language = document.documentElement.lang;
const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;
const full = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" });
const zoned = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "long" });
const clock = new Intl.DateTimeFormat(locale, { timeStyle: "medium" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" });
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];

function ago(date, { bySecond }) {
  const seconds = Math.round((date - Date.now()) / 1000);
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? ["second", 1];
  return relative.format(unit === "second" && !bySecond ? 0 : Math.trunc(seconds / size), unit);
}

const STYLES = {
  full: (date) => full.format(date),
  clock: (date) => clock.format(date),
  ago: (date) => ago(date, { bySecond: false }),
  seconds: (date) => ago(date, { bySecond: true }),
};

export function localise(root, selector = "time[data-style]") {
  for (const time of root.querySelectorAll(selector)) {
    const date = new Date(time.dateTime);
    const text = STYLES[time.dataset.style](date);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= zoned.format(date);
  }
}

localise(document);
setInterval(() => localise(document, "time[data-style=ago], time[data-style=seconds]"), 5000);
