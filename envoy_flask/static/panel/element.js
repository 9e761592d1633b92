// <envoy-panel>: a launcher and a dialog in a shadow root, around a frame of Envoy's own pages.
// It runs in the host's page, so it imports nothing and touches nothing outside itself.

const PHONE = matchMedia("(width < 40rem)");
const OUTCOMES = ["ok", "failed", "denied", "declined", "unknown"];

/** What a tab keeps of a panel from one page to the next. */
class Memory {
  open = false;
  chat = null;
  draft = "";
  shares = true;
  /** The calls whose outcome the host has been told. */
  told = [];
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

  connectedCallback() {
    this.#memory = new Memory(this.dataset.key);
    this.#isLoaded = false;
    if (!this.shadowRoot) this.#build();
    if (this.#memory.open) this.#reveal();
    PHONE.addEventListener("change", this.#refit);
    addEventListener("pageshow", this.#comeBack);
  }

  disconnectedCallback() {
    PHONE.removeEventListener("change", this.#refit);
    removeEventListener("pageshow", this.#comeBack);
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
      this.#memory.keep({ chat: null, told: [] });
      this.#wantsFocus = true;
      this.#load();
    });
    root.querySelector(".context input")?.addEventListener("change", ({ target }) => {
      this.#memory.keep({ shares: target.checked });
    });
    this.#dialog.addEventListener("cancel", () => this.close());
    this.#dialog.addEventListener("keydown", (event) => this.#closeOnEscape(event));
    this.#frame.addEventListener("envoy:framed", () => this.#adopt(this.#frame.contentDocument));
    // Also for a page that is not Envoy's, such as the host's sign-in.
    this.#frame.addEventListener("load", () => this.#frame.classList.remove("loading"));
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

  #refit = () => {
    this.#conceal();
    if (this.#memory.open) this.#reveal();
  };

  /** A page from the back-forward cache has missed what happened on later ones. */
  #comeBack = ({ persisted }) => {
    if (!persisted) return;
    this.#memory.recall();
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
    return address;
  }

  #adopt(page) {
    page.documentElement.toggleAttribute("data-panel", true);
    // The host's page has a main landmark too.
    page.querySelector("main")?.setAttribute("aria-label", this.#frame.title);
    this.#frame.classList.remove("loading");
    page.defaultView.addEventListener("pagehide", () => this.#frame.classList.add("loading"));
    page.addEventListener("keydown", (event) => this.#closeOnEscape(event));
    page.addEventListener("envoy:call-settled", ({ detail }) => this.#tell(detail));

    const chat = page.querySelector("[data-chat]")?.dataset.chat;
    if (chat || page.querySelector("[data-welcome]")) this.#memory.keep({ chat });
    this.shadowRoot.querySelector("a").href = this.#address();
    const composer = page.querySelector("[data-composer]");
    if (composer) this.#watch(composer);
    this.#focus();

    // These may have settled between two pages, while nothing was listening.
    for (const card of page.querySelectorAll("[data-chat] [data-call]")) {
      const { call, tool, status } = card.dataset;
      if (OUTCOMES.includes(status)) this.#tell({ chat, call, tool, status });
    }
  }

  #watch(composer) {
    const { text } = composer.elements;
    text.value ||= this.#memory.draft;
    for (const type of ["input", "envoy:sent"]) {
      composer.addEventListener(type, () => this.#memory.keep({ draft: text.value }));
    }
    composer.addEventListener("formdata", ({ formData }) => {
      if (this.#memory.shares) formData.set("context", this.dataset.context);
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
    if (told.includes(detail.call)) return;
    this.#memory.keep({ told: [...told, detail.call] });
    const options = { detail: { ...detail }, bubbles: true, composed: true };
    this.dispatchEvent(new CustomEvent("envoy:call-settled", options));
  }
}

if (!customElements.get("envoy-panel")) customElements.define("envoy-panel", Panel);
