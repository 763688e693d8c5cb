// Tells the user that their session has ended, and lets them sign in again without losing what they typed.

const notice = document.getElementById("signed-out");
const filledIn = new Set();
addEventListener("input", ({ target }) => target.form?.method === "post" && filledIn.add(target.form));
addEventListener("reset", ({ target }) => filledIn.delete(target));

export function reportSession(signedIn) {
  notice.hidden = signedIn;
  if (signedIn) for (const text of document.querySelectorAll("[data-error] > [data-signed-out]")) text.parentElement.hidden = true;
}

// Returns what to show in a form that could not be sent.
export function unsentMessage(form) {
  filledIn.add(form);
  reportSession(false);
  return document.getElementById("unsent").content.cloneNode(true);
}

// With anything typed, this page must stay, so the sign-in gets a tab of its own.
addEventListener("click", ({ target }) => {
  const link = target.closest?.("a[data-signs-in]");
  if (!link) return;
  const mustStay = [...filledIn].some((form) => form.isConnected);
  link.target = mustStay ? "_blank" : "";
  link.search = new URLSearchParams({ next: mustStay ? notice.dataset.signedIn : location.pathname + location.search });
});

// Each sign-in changes the token, so the one in the page may be older than the session.
addEventListener("formdata", ({ formData }) => {
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
  if (token && formData.has("csrfmiddlewaretoken")) formData.set("csrfmiddlewaretoken", token);
}, true);

// A form that loads a page would lose its input on the way to the sign-in, so the session is checked first.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.matches("#content form[method=post]") || !hasSessionEnded()) return;
  event.preventDefault();
  filledIn.add(form);
  reportSession(false);
  notice.querySelector("a").focus();
});

// Synchronous, because only then can the browser's own submission go on unchanged. It leaves the page anyway.
function hasSessionEnded() {
  const request = new XMLHttpRequest();
  request.open("HEAD", document.getElementById("status-bar").dataset.url, false);
  request.setRequestHeader("X-Live", "1");
  try {
    request.send();
  } catch {
    return false;
  }
  return new URL(request.responseURL).pathname === notice.querySelector("a").pathname;
}
