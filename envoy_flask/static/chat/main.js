// Starts the chat's page, or just the composer on the first page.

import { showSessionEnded, watchHostsSession } from "../session.js";
import { setUpComposer } from "./composer.js";
import { Connection } from "./connection.js";
import { goTo, request, showError, submit } from "./forms.js";
import { News } from "./news.js";
import { Transcript } from "./transcript.js";

const chat = document.querySelector("[data-chat]");
const composer = document.querySelector("[data-composer]");

if (chat?.hasAttribute("data-latest")) startChat();
else if (composer && !chat) setUpComposer(composer, null);

function startChat() {
  const transcript = new Transcript(chat);
  const news = new News(chat);
  const picker = composer.elements.model;
  const banner = (name) => chat.querySelector(`[data-banner=${name}]`);
  let model = picker?.value;
  let isErrorOfState = false;

  function show(frame) {
    const title = document.querySelector("[data-chat-title]");
    const usage = document.querySelector("[data-chat-usage]");
    const isRetitled = title && title.textContent !== frame.title;
    const changed = isRetitled || chat.dataset.state !== frame.state;
    const isRelisted = isRetitled || (chat.dataset.state === "waiting") !== (frame.state === "waiting");
    const stopHadFocus = document.activeElement.matches(".stop");
    if (isRetitled) {
      document.title = document.title.replace(/^.*(?= · )/, () => frame.title);
      title.textContent = frame.title;
    }
    for (const name of ["asks", "ended"]) banner(name).hidden = frame.meanwhile !== name;
    banner("mark").hidden = !frame.mark;
    if (frame.mark) chat.querySelector("[data-mark]").textContent = frame.mark;
    if (usage) usage.innerHTML = frame.usage;
    if (picker && frame.model !== model) picker.value = model = frame.model;
    // A refusal was about the state that has now passed.
    if (chat.dataset.state !== frame.state && frame.state === "idle" && isErrorOfState) showError(null);
    Object.assign(chat.dataset, { revision: frame.revision, state: frame.state });
    chat.toggleAttribute("data-stopping", frame.stopping);
    if (stopHadFocus && frame.state === "idle") composer.elements.text.focus();

    transcript.show(frame);
    news.report(frame.messages);
    if (changed) chat.dispatchEvent(new Event("envoy:chat-changed", { bubbles: true }));
    if (isRelisted) document.dispatchEvent(new Event("envoy:sidebar-changed"));
  }

  const connection = new Connection(chat, {
    frame(frame) {
      if ("delayed" in frame) banner("delayed").hidden = !frame.delayed;
      if (frame.messages) show(frame);
      if (frame.sidebar) document.dispatchEvent(new Event("envoy:sidebar-changed"));
      if (frame.reply) {
        transcript.patch(`text-${frame.reply}`, frame.text);
        transcript.patch(`reasoning-${frame.reply}`, frame.reasoning);
      }
    },
    offline(isOffline) {
      if (!isOffline && !banner("offline").hidden) showError(null);
      banner("offline").hidden = !isOffline;
    },
    refused: (message, status) => (status === 401 ? showSessionEnded() : showError(message)),
  });
  watchHostsSession(() => {
    connection.release();
    showSessionEnded();
  });
  new MutationObserver(() => (isErrorOfState = chat.dataset.state !== "idle")).observe(
    document.querySelector("[data-error]"),
    { childList: true },
  );

  setUpComposer(composer, chat, () => {
    transcript.follow();
    connection.poll();
  });

  // A decided card folds up, which can put another call's Approve under a double click's second half.
  // So can Send, which takes the place of Stop.
  chat.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(".calls button, .stop, .send")) event.preventDefault();
  });

  chat.addEventListener("submit", async (event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    const asksAgain = picker && /\/(retry|again)$/.test(event.target.action);
    const { body } = await submit(event.target, event.submitter, { more: asksAgain ? { model: picker.value } : {} });
    if (body.url) return goTo(body.url);
    connection.poll();
  });

  // In mid-turn, it waits to go with the next message or with Retry.
  picker?.addEventListener("change", async () => {
    if (chat.dataset.state !== "idle" || composer.elements.files.files.length) return;
    const body = new URLSearchParams({ model: picker.value });
    const answer = await request(`${chat.dataset.url}/model`, body);
    if (answer.ok) return;
    picker.value = model;
    showError(answer.body.error);
  });

  // A phone's keyboard would cover the chat, and a panel must not take the focus from its host.
  if (matchMedia("(pointer: fine)").matches && window === top) composer.elements.text.focus();
}
