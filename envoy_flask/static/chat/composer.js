// The box that a message is written in, on the first page and in a chat.

import { keepDraft, readDraft } from "../drafts.js";
import { inPanel } from "../framed.js";
import { Attachments } from "./attachments.js";
import { goTo, showError, submit } from "./forms.js";

const BUSY = {
  responding: "A reply is being written. Wait for it, or press Stop; your text stays here.",
  waiting: "A call is waiting for a decision. Settle it or press Stop; your text stays here.",
};

/** `chat` is null on the first page. `sent` is called once the server has taken a message. */
export function setUpComposer(form, chat, sent) {
  const { text, model, toolset } = form.elements;
  const attachments = new Attachments(form);
  const keep = keepingDraft(form, attachments);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const isOpener = event.submitter?.name === "opener";
    const [typed, files] = [isOpener ? "" : text.value, attachments.files];
    if (chat && !isOpener && !typed.trim() && !files.length) return text.focus();
    if (chat && BUSY[chat.dataset.state]) return showError(BUSY[chat.dataset.state]);

    const sending = (key) => form.dispatchEvent(new CustomEvent("envoy:sending", { detail: { key, typed } }));
    const { ok, body } = await submit(form, event.submitter, { sending });
    if (body.encodings) attachments.askForEncoding(files[body.file], body);
    if (!ok) return;
    // Whatever was typed while the message was on its way is the start of the next one.
    if (text.value.startsWith(typed)) text.value = text.value.slice(typed.length);
    attachments.remove(files);
    form.dispatchEvent(new Event("envoy:sent"));
    keep(body.url);
    if (body.url) return goTo(body.url);
    text.focus();
    sent();
  });

  let isToolsetChosen = false;
  toolset?.addEventListener("change", () => (isToolsetChosen = true));
  model?.addEventListener("change", () => {
    attachments.check();
    const { label, toolset: suggested } = model.selectedOptions[0].dataset;
    const isOffered = [...(toolset?.options ?? [])].some(({ value }) => value === suggested);
    if (isOffered && toolset.value !== suggested && !(suggested && isToolsetChosen)) {
      toolset.value = suggested;
      note(suggested ? `The toolset is now ${suggested}, which ${label} is made for.` : `${label} cannot call tools.`);
    }
    for (const openers of document.querySelectorAll(".openers[data-model]")) {
      openers.hidden = openers.dataset.model !== model.value;
    }
  });
}

function note(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice info", textContent: text });
  document.querySelector("[data-error]").append(notice);
}

/** Gives a function that stores the draft: for this page, or for the one that it moves on to. */
function keepingDraft(form, attachments) {
  const boxes = [...form.querySelectorAll("textarea, [name=title]")];
  // The panel keeps the text itself, as it goes from one of the host's pages to the next.
  const kept = boxes.filter(({ name }) => !(inPanel && name === "text"));
  const draft = readDraft(location.pathname) ?? {};
  for (const box of kept) box.value ||= draft[box.name] ?? "";
  if (draft.title || draft.instructions) form.querySelector("details").open = true;
  if (draft.files?.length && !attachments.files.length) {
    note(`Files are not kept when a page is left. Attach again: ${draft.files.join(", ")}`);
  }

  function keep(url) {
    const now = { files: attachments.files.map(({ name }) => name) };
    for (const box of kept) if (!url || box.name === "text") now[box.name] = box.value;
    if (url) keepDraft(location.pathname, null);
    keepDraft(url ?? location.pathname, Object.values(now).some(({ length }) => length) ? now : null);
  }

  keep();
  for (const type of ["input", "envoy:files"]) form.addEventListener(type, () => keep());
  return keep;
}
