// A frame shares its history with the host's page, whose Back button should stay its own.
// So in the panel, each link and form that would load a page replaces the present one.

import { setBusy } from "./busy.js";
import { dropDraft } from "./drafts.js";

function follow(event) {
  const link = event.target.closest("a[href]:not([target], [download])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  location.replace(link.href);
}

async function send(event) {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post" || form.hasAttribute("target")) return;
  event.preventDefault();
  const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const response = await fetch(url, { method: "POST", body: new FormData(form, submitter) }).catch(() => null);
  if (response?.redirected) {
    if (new URL(response.url).pathname.includes("/chats/")) dropDraft(form);
    return location.replace(response.url);
  }
  setBusy(form, submitter, false);
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  const reason = page.querySelector(".notice.danger, .notice.warning, main p")?.textContent;
  const textContent = reason ?? "No answer came from the server. Check the connection and send it again.";
  form.querySelector(".notice.danger")?.remove();
  form.prepend(Object.assign(document.createElement("p"), { className: "notice danger", role: "alert", textContent }));
}

if (document.documentElement.hasAttribute("data-panel")) {
  addEventListener("click", follow);
  addEventListener("submit", send);
}
