// Notices what a frame changed. A screen reader hears each finished reply and waiting call once,
// and "envoy:call-settled" is dispatched on the chat, with { chat, call, tool, status }.

const OUTCOMES = ["ok", "failed", "denied", "declined", "unknown"];

export class News {
  #chat;
  #known = new Set();

  constructor(chat) {
    this.#chat = chat;
    this.#find();
  }

  /** Earlier pages of the chat are no news, so only the given messages are looked at. */
  report(messages) {
    const elements = messages.map(({ id }) => document.getElementById(`message-${id}`));
    const { replies, calls } = this.#find(elements.filter(Boolean));
    for (const reply of replies) {
      const parts = reply.querySelectorAll(".reply, [data-ending]");
      this.#announce([...parts].map((part) => part.innerText).join(" "));
    }
    for (const card of calls) {
      const { call, tool, status } = card.dataset;
      if (status === "pending") {
        const summary = card.querySelector(".call-summary")?.textContent ?? tool;
        const awaited = card.querySelector("[data-awaited]")?.textContent;
        this.#announce(`${summary}: ${awaited ?? "waiting for your approval."}`);
      } else if (OUTCOMES.includes(status)) {
        if (status !== "ok" || "detached" in card.dataset) this.#announce(`${tool}: ${status}.`);
        const detail = { chat: this.#chat.dataset.chat, call, tool, status };
        this.#chat.dispatchEvent(new CustomEvent("envoy:call-settled", { detail, bubbles: true }));
      }
    }
  }

  #find(messages = [...this.#chat.querySelectorAll(".message")]) {
    const isNew = ({ id, dataset }) => {
      const key = `${id} ${dataset.status} ${dataset.revision}`;
      return !this.#known.has(key) && this.#known.add(key);
    };
    return {
      replies: messages.filter((one) => one.matches(".from-assistant:not([aria-busy])") && isNew(one)),
      calls: messages.flatMap((one) => [...one.querySelectorAll("[data-call]")]).filter(isNew),
    };
  }

  #announce(text) {
    if (!text.trim()) return;
    const line = document.createElement("p");
    line.textContent = text;
    this.#chat.querySelector("[data-announcer]").append(line);
    setTimeout(() => line.remove(), 20_000);
  }
}
