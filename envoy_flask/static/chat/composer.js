// The box that a message is written in, on the first page and in a chat.

import { draftOf, dropDraft, handOver, keepDraft, restoreDraft } from "../drafts.js";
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
  // Whatever was typed while a message was on its way is the start of the next one.
  const clear = (typed) => {
    if (text.value.startsWith(typed)) text.value = text.value.slice(typed.length);
  };
  const keep = () => keepDraft(form, { files: attachments.files.map(({ name }) => name) });

  restoreDraft(form);
  const { files: lost, sent: unanswered } = draftOf(form) ?? {};
  // The panel has found the chat that a first message started.
  if (unanswered && unanswered.key === document.documentElement.dataset.sent) {
    clear(unanswered.texts.text);
    dropDraft(form);
  } else if (lost?.length && !attachments.files.length) {
    note(`Files are not kept when a page is left. Attach again: ${lost.join(", ")}`);
  }
  keep();
  form.addEventListener("envoy:files", keep);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const isOpener = event.submitter?.name === "opener";
    const [typed, files] = [isOpener ? "" : text.value, attachments.files];
    if (chat && !isOpener && !typed.trim() && !files.length) return text.focus();
    if (chat && BUSY[chat.dataset.state]) return showError(BUSY[chat.dataset.state]);

    const sending = (key) => form.dispatchEvent(new CustomEvent("envoy:sending", { detail: { key } }));
    const { ok, body } = await submit(form, event.submitter, { sending });
    if (body.encodings) attachments.askForEncoding(files[body.file], body);
    if (!ok) return;
    clear(typed);
    attachments.remove(files);
    form.dispatchEvent(new Event("envoy:sent"));
    if (body.url) {
      dropDraft(form);
      handOver(body.url, text.value);
      return goTo(body.url);
    }
    keep();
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
