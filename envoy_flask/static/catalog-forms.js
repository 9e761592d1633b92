// The editors' conveniences: a guard for unsaved edits, a live preview and an ordered list.

const PREVIEW_DELAY_MS = 150;

// Before the guard reads the form, so that this does not count as an edit.
for (const field of document.querySelectorAll("[data-browser-zone]")) {
  if (field.value === field.defaultValue) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

function guardUnsaved(form) {
  const contents = () =>
    JSON.stringify([...new FormData(form)].filter(([name, value]) => value && !["viewer", "csrf_token"].includes(name)));
  // A form that the server sent back holds edits from the start.
  const saved = form.dataset.editor === "unsaved" ? null : contents();
  let leaving = false;
  const show = () => {
    const note = form.querySelector("[data-unsaved]");
    const text = contents() === saved ? "" : "Unsaved changes";
    if (note.textContent !== text) note.textContent = text;
  };
  show();
  form.addEventListener("input", show);
  form.addEventListener("submit", () => (leaving = true));
  form.querySelector("[data-discards]").addEventListener("click", () => (leaving = true));
  addEventListener("pageshow", () => (leaving = false));
  addEventListener("beforeunload", (event) => {
    if (!leaving && contents() !== saved) event.preventDefault();
  });
}

function previewLive(form) {
  const body = form.querySelector("[data-preview-body]");
  const status = form.querySelector("[data-preview-status]");
  const opened = new Map();
  let timer;
  let latest;

  async function refresh() {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    try {
      const fields = new URLSearchParams(new FormData(form));
      const response = await fetch(form.dataset.preview, { method: "POST", body: fields, signal });
      if (!response.ok || response.redirected) throw new Error(response.statusText);
      body.innerHTML = await response.text();
      for (const group of body.querySelectorAll("[data-group]")) {
        group.open = opened.get(group.dataset.group) ?? group.open;
      }
    } catch {
      if (signal.aborted) return;
      body.textContent = "The preview could not be updated. Your edits are still here.";
    }
    const summary = (body.firstElementChild ?? body).textContent;
    if (status.textContent !== summary) status.textContent = summary;
    form.dispatchEvent(new Event("envoy:preview"));
  }

  body.addEventListener("click", ({ target }) => {
    const group = target.closest("summary")?.parentElement;
    if (group) opened.set(group.dataset.group, !group.open);
  });
  form.addEventListener("input", ({ target }) => {
    if (["", "key", "name", "description", "openers"].includes(target.name ?? "")) return;
    clearTimeout(timer);
    timer = setTimeout(refresh, PREVIEW_DELAY_MS);
  });
}

// A list of selects that always ends with one empty select.
function arrange(list) {
  const blank = list.lastElementChild.cloneNode(true);
  const selectOf = (row) => row.querySelector("select");

  function tidy() {
    const last = list.lastElementChild;
    for (const row of [...list.children]) {
      if (!selectOf(row).value && row !== last && !row.contains(document.activeElement)) row.remove();
    }
    if (selectOf(last).value) list.append(blank.cloneNode(true));
    [...list.children].forEach((row, index) => {
      selectOf(row).ariaLabel = `Prompt ${index + 1}`;
      selectOf(row).options[0].text = row.nextElementSibling ? "No prompt" : "Add a prompt…";
    });
  }

  list.addEventListener("input", tidy);
  list.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-move]");
    if (!button) return;
    const row = button.closest("li");
    const { previousElementSibling: above, nextElementSibling: below } = row;
    if (button.dataset.move === "up" && above) row.after(above);
    if (button.dataset.move === "down" && below.nextElementSibling) row.before(below);
    if (button.dataset.move === "out") {
      row.remove();
      selectOf(below).focus();
    }
    list.dispatchEvent(new Event("input", { bubbles: true }));
  });
  tidy();
}

document.querySelectorAll("[data-sequence]").forEach(arrange);
document.querySelectorAll("form[data-editor]").forEach(guardUnsaved);
document.querySelectorAll("form[data-preview]").forEach(previewLive);
document.querySelector("[data-editor] [aria-invalid]")?.focus();
