// Brings frames to the page: over a socket where it can, and by polling while it cannot.

import { listedDigest } from "../sidebar.js";

const POLL_MS = { responding: 700, waiting: 2000, idle: 4000 };
const LONGEST_RETRY_MS = 30_000;
const STEADY_MS = 5000;
// The server sends something at least this often, so a longer silence is a dead line.
const SILENCE_MS = 60_000;
// Long enough for a glance at another tab.
const RELEASE_MS = 5000;

const tellSidebar = (isPushed) => document.dispatchEvent(new CustomEvent("envoy:pushed", { detail: isPushed }));

export class Connection {
  #chat;
  #handlers;
  #onlyPolls;
  #socket = null;
  #isLive = false;
  #failures = 0;
  #timers = {};

  /** `handlers` has `frame(frame)`, `offline(isOffline)` and `refused(message, status)`. */
  constructor(chat, handlers, { onlyPolls = false } = {}) {
    this.#onlyPolls = onlyPolls;
    this.#chat = chat;
    this.#handlers = handlers;
    document.addEventListener("visibilitychange", () => this.#followVisibility());
    document.addEventListener("envoy:signed-in", () => this.#followVisibility());
    addEventListener("online", () => this.#followVisibility());
    addEventListener("pagehide", () => this.release());
    addEventListener("pageshow", () => this.#followVisibility());
    this.#followVisibility();
  }

  /** Ask for news at once, unless the socket will bring it. */
  async poll() {
    if (this.#isLive || document.hidden) return;
    this.#after("poll", POLL_MS.idle, () => this.poll());
    try {
      const response = await fetch(this.#address("frame"), { headers: { Accept: "application/json" } });
      const body = await response.json();
      if (this.#isLive) return;
      this.#handlers.offline(false);
      if (response.ok) {
        // Answers can overtake one another.
        if (body.whole || body.revision >= this.#chat.dataset.revision) this.#handlers.frame(body);
        this.#after("poll", POLL_MS[body.state], () => this.poll());
      } else if (response.status >= 500) {
        this.#handlers.frame({ delayed: true });
      } else {
        this.release();
        this.#handlers.refused(body.error, response.status);
      }
    } catch {
      if (!this.#isLive) this.#handlers.offline(true);
    }
  }

  #followVisibility() {
    clearTimeout(this.#timers.release);
    if (document.hidden) this.#after("release", RELEASE_MS, () => this.release());
    else this.#open();
  }

  #open() {
    if (this.#onlyPolls) return this.poll();
    if (this.#socket || document.hidden) return;
    const address = this.#address("live");
    address.searchParams.set("sidebar", listedDigest());
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = new WebSocket(address);
    this.#socket.onclose = () => this.#retry();
    this.#socket.onmessage = ({ data }) => {
      if (!this.#isLive) this.#after("steady", STEADY_MS, () => (this.#failures = 0));
      if (!this.#isLive) tellSidebar(true);
      this.#isLive = true;
      this.#after("silence", SILENCE_MS, () => this.#retry());
      this.#handlers.offline(false);
      this.#handlers.frame(JSON.parse(data));
    };
    // Some proxies leave a handshake hanging.
    this.#after("poll", POLL_MS.waiting, () => this.poll());
  }

  #retry() {
    this.release();
    const wait = Math.min(500 * 2 ** this.#failures++, LONGEST_RETRY_MS);
    this.#after("open", wait * (0.5 + Math.random()), () => this.#open());
    this.poll();
  }

  release() {
    if (this.#isLive) tellSidebar(false);
    Object.values(this.#timers).forEach(clearTimeout);
    this.#isLive = false;
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = null;
  }

  #address(route) {
    const { url, revision } = this.#chat.dataset;
    return new URL(`${url}/${route}?since=${revision}`, location.href);
  }

  #after(name, delay, action) {
    clearTimeout(this.#timers[name]);
    this.#timers[name] = setTimeout(action, delay);
  }
}
