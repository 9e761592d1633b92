// The inbox by keyboard. A key decides only on the call that is open and has the focus.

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

live.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-select-all]")) return;
  const all = boxes().every((box) => box.checked);
  for (const box of boxes()) box.checked = !all;
});

live.querySelector("summary[autofocus]")?.scrollIntoView({ block: "nearest" });
