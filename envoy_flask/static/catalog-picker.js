// The toolset editor's list of tools: searching it, picking many at once, and keeping count.

const picker = document.querySelector("[data-picker]");
const form = picker.closest("form");
const search = picker.querySelector("[data-search]");
const filter = picker.querySelector("[data-filter]");

const groups = [...picker.querySelectorAll("[data-plugin]")].map((element) => ({
  element,
  tools: [...element.querySelectorAll(".tool")].map((row) => ({
    row,
    box: row.querySelector("[name=tools]"),
    words: [element.dataset.plugin, row.dataset.name, row.querySelector(".tool-description").textContent]
      .join(" ")
      .toLowerCase(),
  })),
}));
const tools = groups.flatMap((group) => group.tools);

const FILTERS = {
  all: () => true,
  picked: ({ box }) => box.checked,
  read: ({ row }) => row.dataset.access === "read",
  write: ({ row }) => row.dataset.access === "write",
  ruled: ({ row }) => row.querySelector("[data-ruled]") !== null,
};

function narrow() {
  const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const narrowed = terms.length > 0 || filter.value !== "all";
  for (const tool of tools) {
    tool.row.hidden = !(FILTERS[filter.value](tool) && terms.every((term) => tool.words.includes(term)));
  }
  for (const group of groups) {
    group.element.hidden = group.tools.every(({ row }) => row.hidden);
    // A search opens every group with a match; ending it puts them back as they were.
    if (narrowed) group.wasOpen ??= group.element.open;
    group.element.open = narrowed || (group.wasOpen ?? group.element.open);
    if (!narrowed) group.wasOpen = undefined;
  }
  picker.querySelector("[data-no-match]").hidden = !narrowed || tools.some(({ row }) => !row.hidden);
}

function count() {
  const picked = (among) => among.filter(({ box }) => box.checked).length;
  for (const group of groups) {
    const label = group.element.querySelector("[data-picked]");
    if (label) label.textContent = `${picked(group.tools)} of ${group.tools.length} picked`;
  }
  const shown = tools.filter(({ row }) => !row.hidden).length;
  const matches = shown < tools.length ? ` · ${shown} shown` : "";
  picker.querySelector("[data-tally]").textContent = `${picked(tools)} of ${tools.length} picked${matches}`;
}

function markIncluded() {
  const verdicts = [...form.querySelectorAll("[data-via]")];
  const sources = new Map(verdicts.map(({ dataset }) => [dataset.name, dataset.via]));
  for (const { row } of tools) {
    const note = row.querySelector("[data-included]");
    const via = sources.get(row.dataset.name);
    if (note) note.textContent = via ? `included via ${via}` : "";
  }
}

picker.addEventListener("input", ({ target }) => {
  if (target === search || target === filter) narrow();
  count();
});

picker.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-pick]");
  if (!button) return;
  const group = groups.find(({ element }) => element.contains(button));
  for (const { row, box } of group.tools) {
    if (!row.hidden) box.checked = button.dataset.pick === "all";
  }
  group.tools[0].box.dispatchEvent(new Event("input", { bubbles: true }));
});

search.addEventListener("keydown", (event) => {
  // Enter would save the form.
  if (event.key === "Enter") event.preventDefault();
});

form.addEventListener("envoy:preview", markIncluded);
markIncluded();
count();
