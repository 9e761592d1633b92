// Puts the messages and patches of frames into the page, and follows the stream while the reader does.

import { morph, morphChildren, parse, rendered } from "../morph.js";

const NEAR_END_PX = 40;

export class Transcript {
  #scroller;
  #list;
  #earlier;
  #toEnd;
  #following = true;
  #lastTop = 0;

  constructor(chat) {
    this.#scroller = chat.querySelector(".transcript");
    this.#list = chat.querySelector(".messages");
    this.#earlier = chat.querySelector("[data-earlier]");
    this.#toEnd = chat.querySelector("[data-to-end]");

    this.#scroller.classList.add("scripted");
    this.follow();
    const found = location.hash.startsWith("#message-") && document.getElementById(location.hash.slice(1));
    if (found) {
      this.#following = false;
      found.scrollIntoView();
    }
    this.#scroller.addEventListener("scroll", () => this.#noteScroll(), { passive: true });
    this.#toEnd.addEventListener("click", () => this.follow());
    // What the reader opens should stay where they clicked it.
    this.#list.addEventListener("click", ({ target }) => {
      if (target.closest(":is(.call, .reasoning) > summary")?.parentElement.open === false) this.#following = false;
    });
    this.#earlier.addEventListener("click", (event) => {
      event.preventDefault();
      this.#showEarlier(chat.dataset.url).catch(() => location.assign(this.#earlier.href));
    });
    const resizes = new ResizeObserver(() => {
      this.#noteScroll();
      if (this.#following) this.follow();
    });
    resizes.observe(this.#list);
    resizes.observe(this.#scroller);
  }

  follow() {
    this.#following = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
    this.#toEnd.hidden = true;
  }

  show({ messages, whole, has_earlier }) {
    const focused = this.#list.contains(document.activeElement) ? document.activeElement : null;
    const card = focused?.closest(".call");
    this.#noteScroll();
    if (whole) {
      morphChildren(this.#list, parse(messages.map(({ html }) => html).join("")));
      this.#earlier.hidden = !has_earlier;
    } else {
      for (const { id, html } of messages) {
        const shown = document.getElementById(`message-${id}`);
        const last = this.#list.lastElementChild;
        if (shown) morph(shown, parse(html).firstElementChild);
        else if (!last || id > Number(last.dataset.message)) this.#list.append(parse(html));
      }
    }
    rendered(this.#list);
    // At once: a card that folds up moves the view too, which must not pass for the reader's doing.
    if (this.#following) this.follow();
    // The button that was pressed has gone; the keyboard carries on from where it was.
    if (focused && !focused.isConnected) {
      const heir = card?.isConnected ? card.querySelector("summary") : this.#scroller;
      heir.focus({ preventScroll: true });
    }
  }

  patch(id, patch) {
    const body = document.getElementById(id);
    if (!body || !patch) return;
    if (typeof patch === "string") return lastText(body).appendData(patch);

    const [blocksKept, itemsKept, items, blocks] = patch;
    const last = body.children[blocksKept - 1];
    const list = last?.matches("[data-items]") ? last : last?.querySelector("[data-items]");
    if (list) morphChildren(list, parse(items), list.children[itemsKept] ?? null);
    morphChildren(body, parse(blocks), body.children[blocksKept] ?? null);
  }

  async #showEarlier(url) {
    const first = this.#list.firstElementChild;
    const response = await fetch(`${url}/frame?before=${first.dataset.message}`);
    const { messages, has_earlier } = await response.json();
    if (first !== this.#list.firstElementChild) return;
    const place = first.getBoundingClientRect().top;
    this.#following = false;
    this.#list.prepend(parse(messages.map(({ html }) => html).join("")));
    if (!has_earlier) this.#scroller.focus({ preventScroll: true });
    this.#earlier.hidden = !has_earlier;
    rendered(this.#list);
    this.#scroller.scrollTop += first.getBoundingClientRect().top - place;
  }

  #noteScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const gap = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < this.#lastTop && gap > 2) this.#following = false;
    else if (gap < NEAR_END_PX && scrollTop >= this.#lastTop) this.#following = true;
    this.#lastTop = scrollTop;
    this.#toEnd.hidden = this.#following || gap < NEAR_END_PX;
  }
}

function lastText(node) {
  if (node.nodeType === Node.TEXT_NODE) return /[^ \t\n]/.test(node.data) ? node : null;
  for (let child = node.lastChild; child; child = child.previousSibling) {
    const text = lastText(child);
    if (text) return text;
  }
  return null;
}
