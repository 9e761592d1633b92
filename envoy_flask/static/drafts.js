// Keeps what was typed, in this tab, until it is sent or its person signs out.

import { hasSignedOut, who } from "./session.js";

const PREFIX = `envoy-draft ${who} `;
const SHOWN = ":is(textarea, select, input)[name]:not([type=hidden], [type=password], [type=file], [data-secret])";
// With these, a restored form is still set against what its author saw.
const BASIS = "[type=hidden]:is([name=seen], [name=revision], [name=opened])";
const CONTROLS = `${SHOWN}, ${BASIS}`;

function stored(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null; // Storage is blocked or full.
  }
}

export const readDraft = (name) => stored((storage) => JSON.parse(storage.getItem(PREFIX + name)));

export function keepDraft(name, draft) {
  if (!who || hasSignedOut) return;
  stored((storage) => (draft ? storage.setItem(PREFIX + name, JSON.stringify(draft)) : storage.removeItem(PREFIX + name)));
}

/** Drop other people's drafts, and those of forms that the server has now taken. */
function tidy() {
  const isReturn = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const wasRefused = isReturn || !who || document.querySelector("[data-refused]");
  stored((storage) => {
    for (const key of Object.keys(storage).filter((each) => each.startsWith("envoy-draft "))) {
      const draft = JSON.parse(storage.getItem(key));
      if (who && !key.startsWith(PREFIX)) storage.removeItem(key);
      else if (draft.isSent && wasRefused) storage.setItem(key, JSON.stringify({ ...draft, isSent: false }));
      else if (draft.isSent) storage.removeItem(key);
    }
  });
}

const isTick = ({ type }) => type === "checkbox" || type === "radio";

function entries(form) {
  const values = {};
  for (const control of form.querySelectorAll(CONTROLS)) {
    values[control.name] ??= [];
    if (!isTick(control) || control.checked) values[control.name].push(control.value);
  }
  return values;
}

function fill(form, values) {
  for (const [name, wanted] of Object.entries(values)) {
    const named = () => [...form.querySelectorAll(CONTROLS)].filter((control) => control.name === name);
    const ticks = named().filter(isTick);
    const texts = wanted.filter((value) => !ticks.some((tick) => tick.value === value));
    const change = (control, property, value) => {
      if (control[property] === value) return;
      control[property] = value;
      control.dispatchEvent(new Event("input", { bubbles: true }));
    };
    for (const tick of ticks) change(tick, "checked", wanted.includes(tick.value));
    // Looked up each time, since a list of selects grows as it is filled.
    for (let n = 0, control; (control = named().filter((each) => !isTick(each))[n]); n++) {
      change(control, "value", texts[n] ?? "");
    }
  }
}

function announce(form, name) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const notice = make("div", { className: "notice info restored", role: "status" });
  const discard = make("button", { type: "button", className: "button small", textContent: "Discard them" });
  discard.onclick = () => {
    keepDraft(name, null);
    form.dispatchEvent(new Event("envoy:discarded"));
    location.reload();
  };
  notice.append(make("p", { className: "grow", textContent: "Your unsaved edits are back in the form." }), discard);
  form.before(notice);
}

function guard(form) {
  const name = form.getAttribute("action") ?? location.pathname + location.search;
  const initial = JSON.stringify(entries(form));
  const draft = readDraft(name);
  if (draft && JSON.stringify(draft.values) !== initial && form.dataset.editor !== "unsaved") {
    fill(form, draft.values);
    announce(form, name);
  }
  form.addEventListener("input", () => {
    const values = entries(form);
    keepDraft(name, JSON.stringify(values) === initial ? null : { values });
  });
  form.addEventListener("submit", () => keepDraft(name, { values: entries(form), isSent: true }));
  form.querySelector("[data-discards]")?.addEventListener("click", () => keepDraft(name, null));
}

tidy();
// By then the editors' own scripts have noted what is saved.
addEventListener("DOMContentLoaded", () => {
  for (const form of document.querySelectorAll("main.page form[method=post]:not([data-composer])")) {
    // A call's arguments may be secret, and its card changes under the form.
    const isOfACall = form.closest("[data-live]") || form.action.match(/\/(calls|approvals)\//);
    if (form.querySelector(SHOWN) && !isOfACall) guard(form);
  }
});
