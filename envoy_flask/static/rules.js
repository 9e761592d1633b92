// The rule editor. The server lays out the conditions and words the rule, and this keeps both fresh.

import { morphChildren, parse } from "./morph.js";

const DELAY_MS = 120;
const form = document.querySelector("[data-draft]");
const boxes = [...form.querySelectorAll("[name=tools]")];
const part = (root, name) => root.querySelector(`[data-part=${name}]`);
const changed = (control) => control.dispatchEvent(new Event("input", { bubbles: true }));
let timer;
let latest;

async function refresh(fields) {
  const { signal } = (latest = new AbortController());
  try {
    const response = await fetch(form.dataset.draft, { method: "POST", body: new URLSearchParams(fields), signal });
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    show(parse(await response.text()));
  } catch {
    if (signal.aborted) return;
    part(form, "reading").textContent = "This could not be updated. Your edits are still here.";
  }
  form.removeAttribute("data-stale");
}

function show(fresh) {
  const conditions = part(form, "conditions");
  const wanted = [...part(fresh, "conditions").querySelectorAll("[name]")].map(({ name, value }) => [name, value]);
  morphChildren(conditions, part(fresh, "conditions"));
  morphChildren(part(form, "reading"), part(fresh, "reading"));
  // A control that was touched no longer follows its markup, and rows move up when one goes.
  for (const [name, value] of wanted) {
    if (form.elements[name].value !== value) form.elements[name].value = value;
  }
}

function refreshSoon() {
  latest?.abort();
  clearTimeout(timer);
  form.setAttribute("data-stale", "");
  timer = setTimeout(() => refresh(new FormData(form)), DELAY_MS);
}

form.addEventListener("input", ({ target }) => {
  if (target.matches("[data-search]")) {
    const term = target.value.trim().toLowerCase();
    for (const box of boxes) box.parentElement.hidden = !box.value.toLowerCase().includes(term);
    return;
  }
  // A trial is about the rule as it was.
  if (!["key", "message"].includes(target.name)) form.querySelector("[data-trial]")?.remove();
  refreshSoon();
});

form.addEventListener("click", (event) => {
  const pick = event.target.closest("[name=pick]")?.value;
  if (pick) {
    event.preventDefault();
    for (const box of boxes) box.checked = pick !== "none" && (box.checked || box.dataset.access === pick);
    changed(form);
  }
  const subject = event.target.closest("[data-remove]")?.parentElement.querySelector("select");
  if (subject) {
    subject.value = "";
    subject.focus();
    changed(subject);
  }
});

form.addEventListener("keydown", (event) => {
  // Enter would reload the page to update it, which has been done already.
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

// Something may have been chosen before this script arrived.
if (form.querySelector("input:checked:not([checked]), [checked]:not(:checked), [data-part] [selected]:not(:checked)")) refreshSoon();
