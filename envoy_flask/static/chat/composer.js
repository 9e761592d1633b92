// The box that a message is written in, on the first page and in a chat.

import { Attachments } from "./attachments.js";
import { showError, submit } from "./forms.js";

const BUSY = {
  responding: "A reply is being written. Wait for it, or press Stop; your text stays here.",
  waiting: "A call is waiting for a decision. Settle it or press Stop; your text stays here.",
};

/** `chat` is null on the first page. `sent` is called once the server has taken a message. */
export function setUpComposer(form, chat, sent) {
  const { text, model, toolset } = form.elements;
  const attachments = new Attachments(form);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const isOpener = event.submitter?.name === "opener";
    const [typed, files] = [text.value, attachments.files];
    if (chat && !isOpener && !typed.trim() && !files.length) return text.focus();
    if (chat && BUSY[chat.dataset.state]) return showError(BUSY[chat.dataset.state]);

    const answer = await submit(form, event.submitter);
    if (!answer) return;
    // Whatever was typed while the message was on its way is the start of the next one.
    if (!isOpener && text.value.startsWith(typed)) text.value = text.value.slice(typed.length);
    attachments.remove(files);
    form.dispatchEvent(new Event("envoy:sent"));
    // A frame shares its history with the host's page, whose Back button should stay its own.
    if (answer.url) return window === top ? location.assign(answer.url) : location.replace(answer.url);
    text.focus();
    sent();
  });

  model?.addEventListener("change", () => {
    attachments.check();
    const suggested = model.selectedOptions[0].dataset.toolset;
    if ([...(toolset?.options ?? [])].some(({ value }) => value === suggested)) toolset.value = suggested;
    for (const openers of document.querySelectorAll(".openers[data-model]")) {
      openers.hidden = openers.dataset.model !== model.value;
    }
  });
}
