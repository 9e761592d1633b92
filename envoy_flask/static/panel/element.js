// <envoy-panel>: a launcher and a dialog in a shadow root, around a frame of Envoy's own pages.
// It runs in the host's page, and changes nothing there but the room it takes and what Back shows.

import { guardRestoredPage } from "../restored.js";

const PHONE = matchMedia("(width < 40rem)");
const WATCH_MS = 3000;
const OUTCOMES = ["ok", "failed", "denied", "declined", "unknown"];

/** What a tab keeps of a panel from one page to the next. */
class Memory {
  open = false;
  chat = null;
  shares = true;
  /** The outcomes that the host has been told. */
  told = [];
  /** The `key` of a first message whose answer has not come. */
  sending = null;
  /** The addresses of chats that were not idle when last seen, by id. */
  busy = {};
  /** For each recent drawing of a host's page, how many calls had been told by then. */
  drawings = {};
  who = null;
  #key;

  constructor(key) {
    this.#key = `envoy-panel-${key}`;
    this.recall();
  }

  recall() {
    try {
      Object.assign(this, JSON.parse(sessionStorage.getItem(this.#key)));
    } catch {
      // With storage blocked, each page starts afresh.
    }
  }

  keep(changes) {
    Object.assign(this, changes);
    try {
      sessionStorage.setItem(this.#key, JSON.stringify(this));
    } catch {
      // As above.
    }
  }
}

class Panel extends HTMLElement {
  #memory;
  #dialog;
  #frame;
  #launcher;
  #isLoaded = false;
  #wantsFocus = false;
  #seen = 0;
  #watcher;
  #room = null;

  connectedCallback() {
    this.#memory = new Memory(this.dataset.key);
    this.#isLoaded = false;
    this.#forgetOthers();
    if (!this.shadowRoot) this.#build();
    // Back can bring a page from the cache, drawn before calls that have changed its data.
    const { drawings, told } = this.#memory;
    this.#seen = drawings[this.dataset.drawing] ?? told.length;
    const recent = Object.fromEntries(Object.entries(drawings).slice(-50));
    this.#memory.keep({ drawings: { ...recent, [this.dataset.drawing]: this.#seen } });
    if (document.readyState === "complete") setTimeout(() => this.#catchUp());
    this.#watcher = setInterval(() => this.#watchOtherChats(), WATCH_MS);
    if (this.#memory.open) this.#reveal();
    PHONE.addEventListener("change", this.#refit);
    addEventListener("resize", this.#makeRoom);
    addEventListener("pageshow", this.#comeBack);
  }

  disconnectedCallback() {
    PHONE.removeEventListener("change", this.#refit);
    removeEventListener("resize", this.#makeRoom);
    this.#room?.cancel();
    removeEventListener("pageshow", this.#comeBack);
    clearInterval(this.#watcher);
  }

  open() {
    this.#memory.keep({ open: true });
    this.#wantsFocus = true;
    this.#reveal();
    this.#focus();
  }

  close() {
    this.#memory.keep({ open: false });
    this.#conceal();
    this.#launcher.focus();
  }

  #build() {
    const root = this.attachShadow({ mode: "open" });
    root.append(this.querySelector("template").content.cloneNode(true));
    this.#dialog = root.querySelector("dialog");
    this.#frame = root.querySelector("iframe");
    this.#launcher = root.querySelector(".launcher");

    this.#launcher.addEventListener("click", () => this.open());
    root.querySelector("[data-close]").addEventListener("click", () => this.close());
    root.querySelector("[data-new]").addEventListener("click", () => {
      this.#memory.keep({ chat: null, sending: null });
      this.#wantsFocus = true;
      this.#load();
    });
    root.querySelector(".context input")?.addEventListener("change", ({ target }) => {
      this.#memory.keep({ shares: target.checked });
    });
    new ResizeObserver(this.#makeRoom).observe(this.#dialog);
    this.#dialog.addEventListener("cancel", () => this.close());
    this.#dialog.addEventListener("keydown", (event) => this.#closeOnEscape(event));
    this.#frame.addEventListener("envoy:framed", () => this.#adopt(this.#frame.contentDocument));
    // Also for a page that is not Envoy's, such as the host's sign-in.
    this.#frame.addEventListener("load", () => {
      this.#frame.classList.remove("loading");
      // The browser's own error page: offline, or a sign-in page that may not be framed.
      this.#frame.hidden = !this.#frame.contentDocument;
      root.querySelector(".unreachable").hidden = !this.#frame.hidden;
    });
    root.querySelector("[data-retry]").addEventListener("click", () => this.#load());
    addEventListener("online", () => this.#frame.hidden && this.#load());
    new BroadcastChannel("envoy").onmessage = () => this.#forgetDrafts();
  }

  /** The person has signed out in another tab, and the frame may have no page to hear of it. */
  #forgetDrafts() {
    this.#memory.keep({ sending: null });
    try {
      for (const key of Object.keys(sessionStorage)) {
        if (key.startsWith("envoy-draft ")) sessionStorage.removeItem(key);
      }
    } catch {
      // With storage blocked, nothing was kept.
    }
  }

  #forgetOthers() {
    const { who } = this.dataset;
    this.#memory.keep({ who });
    try {
      for (const key of Object.keys(sessionStorage).filter((each) => each.startsWith("envoy-panel-"))) {
        const theirs = JSON.parse(sessionStorage.getItem(key)).who;
        if (who && theirs && theirs !== who) sessionStorage.removeItem(key);
      }
    } catch {
      // With storage blocked, nothing was kept.
    }
  }

  /** A call can settle in a chat that the panel is not showing, as when a colleague approves it. */
  async #watchOtherChats() {
    for (const [chat, url] of Object.entries(document.hidden ? {} : this.#memory.busy)) {
      if (this.#isLoaded && chat === this.#memory.chat) continue;
      const response = await fetch(`${url}/frame`, { headers: { Accept: "application/json" } }).catch(() => null);
      if (!response || response.status >= 500) continue;
      const { messages = [], state = "idle" } = await response.json().catch(() => ({}));
      this.#noteState({ chat, url, state });
      this.#tellOf(chat, new DOMParser().parseFromString(messages.map(({ html }) => html).join(""), "text/html"));
    }
  }

  #noteState({ chat, url, state }) {
    const busy = { ...this.#memory.busy, [chat]: url };
    if (state === "idle") delete busy[chat];
    this.#memory.keep({ busy });
  }

  #tellOf(chat, root) {
    for (const card of root.querySelectorAll("[data-call]")) {
      const { call, tool, status } = card.dataset;
      if (OUTCOMES.includes(status)) this.#tell({ chat, call, tool, status });
    }
  }

  #reveal() {
    this.toggleAttribute("open", true);
    const sharing = this.shadowRoot.querySelector(".context input");
    if (sharing) sharing.checked = this.#memory.shares;
    // show() would take the focus from a page that has just loaded.
    if (!PHONE.matches) this.#dialog.open = true;
    else if (!this.#dialog.open) this.#dialog.showModal();
    if (!this.#isLoaded) this.#load();
  }

  #conceal() {
    this.toggleAttribute("open", false);
    this.#dialog.close();
  }

  /** Narrows a page that would lie under the panel. An animation leaves its styles as they are. */
  #makeRoom = () => {
    this.#room?.cancel();
    const { left, width } = this.#dialog.getBoundingClientRect();
    const { right } = document.body.getBoundingClientRect();
    const covered = right - parseFloat(getComputedStyle(document.body).paddingRight) - left;
    if (PHONE.matches || !width || covered < 1) return;
    this.#room = document.documentElement.animate({ paddingRight: `${width}px` }, { fill: "forwards" });
  };

  #refit = () => {
    this.#conceal();
    if (this.#memory.open) this.#reveal();
  };

  /** A page from the back-forward cache has missed what happened on later ones. */
  #comeBack = ({ persisted }) => {
    if (persisted) this.#memory.recall();
    this.#catchUp();
    if (!persisted) return;
    this.#isLoaded = false;
    this.#refit();
  };

  #load() {
    this.#isLoaded = true;
    this.#frame.classList.add("loading");
    // Setting src would add to the host's history.
    this.#frame.contentWindow.location.replace(this.#address());
  }

  #address() {
    const address = new URL(this.dataset.url, location.href);
    if (this.#memory.chat) address.searchParams.set("chat", this.#memory.chat);
    else if (this.#memory.sending) address.searchParams.set("sent", this.#memory.sending.key);
    return address;
  }

  #adopt(page) {
    // Back refills a closed panel's frame with the page that it had then, which may be an earlier chat.
    if (!this.#isLoaded) return this.#frame.contentWindow.location.replace("about:blank");
    page.documentElement.toggleAttribute("data-panel", true);
    // The host's page has a main landmark too.
    page.querySelector("main")?.setAttribute("aria-label", this.#frame.title);
    this.#frame.classList.remove("loading");
    page.defaultView.addEventListener("pagehide", () => this.#frame.classList.add("loading"));
    page.addEventListener("keydown", (event) => this.#closeOnEscape(event));
    page.addEventListener("envoy:call-settled", ({ detail }) => this.#tell(detail));

    const chat = page.querySelector("[data-chat]")?.dataset.chat;
    const { sending } = this.#memory;
    if (chat && sending) page.documentElement.dataset.sent = sending.key;
    if (chat || page.querySelector("[data-welcome]")) this.#memory.keep({ chat, sending: null });
    this.shadowRoot.querySelector("a").href = this.#address();
    const composer = page.querySelector("[data-composer]");
    if (composer) this.#watch(composer);
    this.#focus();

    if (!chat) return;
    const shown = page.querySelector("[data-chat]");
    this.#noteState(shown.dataset);
    page.addEventListener("envoy:chat-changed", () => this.#noteState(shown.dataset));
    // These may have settled between two pages, while nothing was listening.
    this.#tellOf(chat, shown);
  }

  #watch(composer) {
    composer.addEventListener("formdata", ({ formData }) => {
      if (this.#memory.shares) formData.set("context", this.dataset.context);
    });
    composer.addEventListener("envoy:sending", ({ detail }) => {
      if (!this.#memory.chat) this.#memory.keep({ sending: detail });
    });
    // After the first message, the person goes on typing in the chat's own page.
    composer.addEventListener("envoy:sent", () => (this.#wantsFocus = !this.#memory.chat));
  }

  #focus() {
    const box = this.#frame.contentDocument?.querySelector("[data-composer] textarea");
    if (!this.#wantsFocus || !box || this.#frame.matches(".loading")) return;
    this.#wantsFocus = false;
    // A phone's keyboard would cover the chat.
    if (matchMedia("(pointer: fine)").matches) box.focus();
  }

  #closeOnEscape({ key, isComposing }) {
    if (key !== "Escape" || isComposing) return;
    const inner = this.#frame.contentDocument?.querySelector(".menu[open], dialog[open]");
    if (!inner) this.close();
  }

  /** Noted first, so that a host which reloads on the event is not told again. */
  #tell(detail) {
    const { told } = this.#memory;
    if (told.some((each) => (each.call ?? each) === detail.call)) return;
    this.#memory.keep({ told: [...told, { ...detail }] });
    this.#catchUp();
  }

  #catchUp() {
    const unseen = this.#memory.told.slice(this.#seen);
    this.#seen += unseen.length;
    for (const detail of unseen) {
      const options = { detail: { ...detail }, bubbles: true, composed: true };
      this.dispatchEvent(new CustomEvent("envoy:call-settled", options));
    }
  }
}

// Another person's page must not start its panel, which would drop what this person's has kept.
const { who, session } = document.querySelector("envoy-panel")?.dataset ?? {};
const isTheirs = await guardRestoredPage(who, session);
if (isTheirs && !customElements.get("envoy-panel")) customElements.define("envoy-panel", Panel);
