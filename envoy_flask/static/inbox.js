// The inbox by keyboard, and keeping its reader's place while calls come and go.
// A key decides only on the call that is open and has the focus.

const live = document.querySelector("[data-live]");
const rows = () => [...live.querySelectorAll(".inbox > li")];
const boxes = () => [...live.querySelectorAll(".inbox > li > [type=checkbox]")];
// A key that was pressed twice must not approve the next call unread.
const readableAt = performance.now() + 400;

function move(from, by) {
  const to = rows()[rows().indexOf(from) + by];
  if (!to) return;
  if (from) from.querySelector("details").open = false;
  to.querySelector("details").open = true;
  to.querySelector("summary").focus();
  to.querySelector("summary").scrollIntoView({ block: "nearest" });
}

function decide(row, decision) {
  const isReady = performance.now() > readableAt && !live.classList.contains("is-shifting");
  if (isReady) row?.querySelector(`details[open] form[id] [value=${decision}]`)?.click();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) return;
  const row = target.closest(".inbox > li");
  if (key === "j" || key === "k") move(row, key === "j" ? 1 : -1);
  else if (event.repeat || !row) return;
  else if (key === "x") row.querySelector("[type=checkbox]")?.click();
  else if (key === "a" || key === "d") decide(row, key === "a" ? "approve" : "decline");
});

// A box's id names its call's revision, so a tick never passes to other arguments.
const TICKS = `envoy:ticks:${new URL(live.dataset.live, location).pathname}`;
const ticks = new Set(boxes().filter((box) => box.checked).map((box) => box.id));
const chosen = new Map();
let nearFocus = [];

function showTicks() {
  for (const box of boxes()) box.checked = ticks.has(box.id);
  const count = boxes().filter((box) => box.checked).length;
  live.querySelector("#ticked")?.replaceChildren(count ? `${count} selected` : "");
}

live.addEventListener("change", ({ target }) => {
  if (target.matches("#filters select")) chosen.set(target, target.value);
  if (!boxes().includes(target)) return;
  ticks[target.checked ? "add" : "delete"](target.id);
  showTicks();
});

document.addEventListener("focusin", ({ target }) => {
  const at = rows().indexOf(target.closest(".inbox > li"));
  nearFocus = at < 0 ? [] : [target, ...rows().slice(at), ...rows().slice(0, at).reverse()];
});

live.addEventListener("envoy:render", () => {
  showTicks();
  for (const [select, value] of chosen) {
    if ([...select.options].some((option) => option.value === value)) select.value = value;
  }
  const [focused, ...near] = nearFocus;
  if (focused && !focused.isConnected && document.activeElement === document.body) {
    near.find((row) => row.isConnected)?.querySelector("summary").focus({ preventScroll: true });
  }
});

// One's own decision loads a new page. Storage may be forbidden, and then only the ticks are lost.
addEventListener("pagehide", () => {
  try {
    sessionStorage.setItem(TICKS, boxes().filter((box) => box.checked).map((box) => box.id).join(" "));
  } catch {}
});
try {
  for (const id of sessionStorage.getItem(TICKS)?.split(" ") ?? []) ticks.add(id);
} catch {}
showTicks();

live.querySelector("summary[autofocus]")?.scrollIntoView({ block: "nearest" });
