// Shows the form that edits a call over the chat, so that a side panel is never left.

import { setBusy } from "../busy.js";
import { parse, rendered } from "../morph.js";
import { request, showError } from "./forms.js";

const dialog = Object.assign(document.createElement("dialog"), { className: "editor" });
dialog.setAttribute("aria-label", "Edit and approve");
let isBusy = false;
let card;

/** Resolves to `{html}` for a form to show, `{url}` once it is decided, or `{error}`. */
async function ask(url, body) {
  isBusy = true;
  try {
    if (body) return (await request(url, body)).body;
    const response = await fetch(url, { headers: { Accept: "application/json" } });
    return await response.json();
  } catch {
    return { error: "The server could not be reached. Check the connection and try again." };
  } finally {
    isBusy = false;
  }
}

function show(html) {
  dialog.replaceChildren(parse(html));
  if (!dialog.open) document.body.appendChild(dialog).showModal();
  rendered(dialog);
  const first = dialog.querySelector("[autofocus]") ?? dialog.querySelector(".field > :not(label), a");
  first.focus();
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-edit]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (isBusy) return;
  card = link.closest(".call");
  const { html, error } = await ask(link.href);
  if (html) show(html);
  else showError(error);
});

dialog.addEventListener("click", (event) => {
  if (!event.target.closest("[data-cancel]")) return;
  event.preventDefault();
  dialog.close();
});

dialog.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy) return;
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  setBusy(event.target, event.submitter, true);
  const { html, url, error } = await ask(event.target.action, body);
  setBusy(event.target, event.submitter, false);
  if (url) return dialog.close();
  if (html) return show(html);
  const notice = Object.assign(document.createElement("p"), { className: "notice danger", role: "alert" });
  notice.textContent = error;
  dialog.querySelector("[data-refusal]").replaceChildren(notice);
  notice.scrollIntoView({ block: "nearest" });
});

dialog.addEventListener("close", () => {
  dialog.remove();
  // The Edit link, to which the browser returns the focus, is gone once the call is decided.
  if (!card.contains(document.activeElement)) card.querySelector("summary").focus();
});

// Escape closes this dialog, and not the side panel around it.
dialog.addEventListener("keydown", (event) => event.stopPropagation());
