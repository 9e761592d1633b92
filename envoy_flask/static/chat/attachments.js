// Files for the next message, by button, paste or drop. They are kept in the form's file input.

import { showError } from "./forms.js";

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export class Attachments {
  #form;
  #input;
  #files = [];
  #encodings = new WeakMap();

  constructor(form) {
    this.#form = form;
    this.#input = form.elements.files;
    // Chosen before this script ran, or brought back by the browser.
    if (this.#input.files.length) this.#add(this.#input.files);
    this.#input.addEventListener("change", () => this.#add(this.#input.files));
    form.addEventListener("formdata", ({ formData }) => {
      for (const file of this.#files) formData.append("encodings", this.#encodings.get(file) ?? "");
    });
    form.addEventListener("paste", (event) => {
      // A spreadsheet puts a picture of the cells beside their text, and the text is what is meant.
      const { files, types } = event.clipboardData;
      if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.#add(files);
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      document.addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        document.body.classList.toggle("dropping", type === "dragover");
        if (type === "drop") this.#add(event.dataTransfer.files);
      });
    }
  }

  get files() {
    return this.#files;
  }

  remove(files) {
    this.#show(this.#files.filter((file) => !files.includes(file)));
  }

  /** Say so if the chosen model cannot take one of the files. */
  check() {
    showError(this.#files.map((file) => this.#objection(file)).find(Boolean));
  }

  /** Let the person pick the encoding in which the file's first lines read right. */
  askForEncoding(file, { error, encodings }) {
    const lines = make("pre", { dir: "auto", tabIndex: 0 });
    const picker = make("select", { ariaLabel: `Encoding of ${file.name}` });
    picker.append(...encodings.map(({ name, label }) => new Option(`${label} (${name})`, name)));
    picker.onchange = () => (lines.textContent = encodings[picker.selectedIndex].lines);
    picker.onchange();
    const use = make("button", { type: "button", className: "button", textContent: "This reads right: send" });
    use.onclick = () => {
      this.#encodings.set(file, picker.value);
      this.#form.requestSubmit();
    };
    const choice = make("div", { className: "card compact stack encoding" });
    choice.append(picker, lines, use);
    showError(error, choice);
  }

  #add(files) {
    const { maxFiles } = this.#form.dataset;
    if (maxFiles === "0") return showError("Files cannot be attached here.");
    const kept = [...this.#files];
    const objections = [];
    for (const file of files) {
      const isFull = kept.length >= maxFiles;
      const objection = isFull ? `A message takes at most ${maxFiles} files.` : this.#objection(file);
      if (objection) objections.push(objection);
      else kept.push(file);
    }
    this.#show(kept);
    showError([...new Set(objections)].join(" "));
  }

  #objection({ name, size, type }) {
    const { maxBytes } = this.#form.dataset;
    if (size > maxBytes) return `${name} is over the limit of ${+(maxBytes / 2 ** 20).toFixed(2)} MB.`;
    const { takes, label } = (this.#form.elements.model?.selectedOptions[0] ?? this.#form).dataset;
    const isImage = /^image\/(png|jpeg|gif|webp|hei[cf])$/.test(type);
    const [kind, plural] = isImage ? ["image", "images"] : type === "application/pdf" ? ["pdf", "PDFs"] : [];
    if (!kind || !takes || takes.includes(kind)) return null;
    return `${label} cannot read ${plural}, such as ${name}. Choose a model that can.`;
  }

  #show(files) {
    this.#files = files;
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(file);
    this.#input.files = transfer.files;
    const list = this.#form.querySelector("[data-files]");
    list.replaceChildren(...files.map((file) => this.#chip(file)));
    list.hidden = !files.length;
    this.#form.dispatchEvent(new Event("envoy:files"));
  }

  #chip(file) {
    const remove = make("button", {
      type: "button",
      className: "button quiet small square",
      textContent: "✕",
      ariaLabel: `Remove ${file.name}`,
      onclick: () => {
        this.remove([file]);
        this.check();
        this.#form.elements.text.focus();
      },
    });
    const chip = make("li", { className: "file" });
    chip.append(make("bdi", { className: "truncate", textContent: file.name }), remove);
    return chip;
  }
}
