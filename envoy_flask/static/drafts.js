// Keeps long text in this tab, for one person and one record, until the server has taken it.
// Ticks, choices and short fields are never kept: put back unnoticed, they would save the wrong thing.
//
// A draft has `texts` by field, what each field `was` before, and the form's `opened`. Once it has
// been on its way it also has `sent`: those texts, and the idempotency key that they went under.

import { panel } from "./framed.js";
import { hasSignedOut, newKey, who } from "./session.js";

const PREFIX = `envoy-draft ${who} `;
const LONG_TEXT = ":is(textarea, [data-long-text])[name]:not([data-no-draft], [data-no-draft] *, [readonly])";
/** Hidden fields that do not say which record a form is about. */
const INCIDENTAL = ["csrf_token", "once", "opened", "seen", "revision"];
const [arrival] = performance.getEntriesByType("navigation");

function stored(action) {
  try {
    return action(sessionStorage);
  } catch {
    return null; // Storage is blocked or full.
  }
}

/** The drafts that storage did not take, which last as long as the page. */
const unstored = new Map();
const read = (record) => unstored.get(record) ?? stored((storage) => JSON.parse(storage.getItem(PREFIX + record)));

function write(record, draft) {
  unstored.delete(record);
  stored((storage) => storage.removeItem(PREFIX + record));
  if (!draft) return;
  const isStored = who && !hasSignedOut && stored((storage) => storage.setItem(PREFIX + record, JSON.stringify(draft)) ?? true);
  if (!isStored) unstored.set(record, draft);
}

const boxesOf = (form) => [...form.querySelectorAll(LONG_TEXT)];
const hidden = (form, name) => form.querySelector(`[type=hidden][name=${name}]`);
const isComposer = (form) => form.matches("[data-composer]");
const textsOf = (form) => Object.fromEntries(boxesOf(form).map(({ name, value }) => [name, value]));
const areSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
// A panel has one message under way, which goes with it from one of the host's pages to the next.
const messageAt = (path) => (panel ? `panel ${panel.dataset.key}` : path);

function recordOf(form) {
  if (isComposer(form)) return messageAt(location.pathname);
  const { pathname, search } = new URL(form.getAttribute("action") ?? "", location.href);
  const naming = [...form.querySelectorAll("[type=hidden]")].filter(({ name }) => !INCIDENTAL.includes(name));
  return JSON.stringify([pathname + search, ...naming.map(({ name, value }) => [name, value])]);
}

export const draftOf = (form) => read(recordOf(form));

/** Store what the form holds now, with any `more`. A draft that is emptied goes, and its key with it. */
export function keepDraft(form, more = {}) {
  const draft = { was: {}, ...draftOf(form), texts: textsOf(form), opened: hidden(form, "opened")?.value, ...more };
  for (const { name, defaultValue } of boxesOf(form)) draft.was[name] ??= isComposer(form) ? "" : defaultValue;
  const isEdited = Object.entries(draft.texts).some(([name, text]) => text !== draft.was[name]);
  write(recordOf(form), isEdited || draft.files?.length ? draft : null);
}

/** The idempotency key to send the form under: the same one for as long as its text is. */
export function keyOfDraft(form) {
  const [earlier, texts] = [draftOf(form)?.sent, textsOf(form)];
  const key = earlier && areSame(earlier.texts, texts) ? earlier.key : newKey();
  keepDraft(form, { sent: { key, texts } });
  return draftOf(form) ? key : undefined;
}

export const dropDraft = (form) => write(recordOf(form), null);

/** Leave `text` for the message box of the chat at `path`. */
export const handOver = (path, text) => write(messageAt(path), text ? { texts: { text }, was: { text: "" } } : null);

function type(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

const restored = new WeakSet();

export function restoreDraft(form) {
  if (restored.has(form)) return;
  restored.add(form);
  const draft = draftOf(form);
  const [opened, once] = [hidden(form, "opened"), hidden(form, "once")];
  // Something may have been typed before this script arrived.
  const isTouched = ({ value, defaultValue }) => value !== defaultValue;
  if (!draft) return arrival?.type !== "back_forward" && boxesOf(form).some(isTouched) && keepDraft(form);

  const boxes = boxesOf(form).filter((box) => {
    const text = draft.texts[box.name];
    return text !== draft.was[box.name] && text !== box.value && !isTouched(box);
  });
  const cameBack = ({ name, defaultValue }) => defaultValue === draft.sent?.texts[name];
  const hasMovedOn = boxes.some((box) => box.defaultValue !== draft.was[box.name] && !cameBack(box));
  // Text that was written over another version may only return where saving it shows both.
  if (hasMovedOn && !opened && !isComposer(form)) return dropDraft(form);
  if (!boxes.length) return;

  const fresh = [opened, once].filter(Boolean).map((field) => [field, field.value]);
  if (hasMovedOn && opened) opened.value = draft.opened;
  if (once && draft.sent && !boxes.some(cameBack)) once.value = draft.sent.key;
  // All are filled before any is announced, or the first would be stored without the rest.
  for (const box of boxes) box.value = draft.texts[box.name];
  for (const box of boxes) {
    type(box, box.value);
    box.closest("details")?.toggleAttribute("open", true);
  }
  if (isComposer(form) || form.closest("[data-live], [data-chat]")) return;
  offerToDiscard(form, () => {
    for (const [field, value] of fresh) field.value = value;
    for (const box of boxes) type(box, box.defaultValue);
    dropDraft(form);
    boxes[0].focus();
  });
}

function offerToDiscard(form, discard) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const notice = make("div", { className: "notice info restored", role: "status" });
  const button = make("button", { type: "button", className: "button small", textContent: "Discard it" });
  button.onclick = () => {
    discard();
    notice.remove();
  };
  const textContent = "Your unsaved text is back in the form. Check the other fields, which were not kept.";
  notice.append(make("p", { className: "grow", textContent }), button);
  // Not `form.before`, which a field of that name would hide.
  form.parentNode.insertBefore(notice, form);
}

/** Drop other people's drafts, and that of a posted form which the server took: it then redirects. */
function tidy(storage) {
  const wasTaken = who && arrival?.type === "navigate" && arrival.redirectCount > 0;
  for (const name of Object.keys(storage).filter((each) => each.startsWith("envoy-draft "))) {
    const { isPosted, ...draft } = JSON.parse(storage.getItem(name));
    if ((who && !name.startsWith(PREFIX)) || (isPosted && wasTaken)) storage.removeItem(name);
    else if (isPosted) storage.setItem(name, JSON.stringify(draft));
  }
}

const hasDraft = (form) => form?.matches("form[method=post]") && boxesOf(form).length > 0;
const restoreIn = (root) => [...root.querySelectorAll("form")].filter(hasDraft).forEach(restoreDraft);

stored(tidy);
// By then the editors' own scripts have noted what is saved.
addEventListener("DOMContentLoaded", () => restoreIn(document));
addEventListener("envoy:render", ({ target }) => restoreIn(target));
addEventListener("input", ({ target }) => target.matches(LONG_TEXT) && hasDraft(target.form) && keepDraft(target.form));
addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented || !hasDraft(form)) return;
  keepDraft(form, { isPosted: true, sent: { key: hidden(form, "once")?.value, texts: textsOf(form) } });
});
addEventListener("click", ({ target }) => {
  const form = target.closest("[data-discards]")?.closest("form");
  if (form) dropDraft(form);
});
