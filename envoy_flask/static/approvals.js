// Keeps the inbox, the page of one call or that of an automation current.

import { morphChildren, parse, rendered } from "./morph.js";

const POLL_MS = 2000;
const SHIFT_MS = 1000;
const live = document.querySelector("[data-live]");
let timer;
let shiftTimer;
let latest = 0;

const places = () => [...live.querySelectorAll("form[id]")].map((form) => `${form.id} ${form.offsetTop}`);

function show(html) {
  const before = places();
  morphChildren(live, parse(html));
  rendered(live);
  const after = places();
  if (before.every((place) => after.includes(place))) return;
  // Another call's Approve may have just moved under a pointer that was about to click.
  live.classList.add("is-shifting");
  clearTimeout(shiftTimer);
  shiftTimer = setTimeout(() => live.classList.remove("is-shifting"), SHIFT_MS);
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden || live.querySelector("[data-settled]")) return;
  const asked = ++latest;
  try {
    const response = await fetch(live.dataset.live, { headers: { Accept: "application/json" } });
    const { html, error } = await response.json();
    if (asked !== latest) return;
    if (response.ok) show(html);
    else if (response.status < 500 && response.status !== 401) live.textContent = error;
  } catch {
    // Offline. The next poll tries again.
  }
  if (asked === latest) follow();
}

/** The inbox is told of new calls. Only one that is on its way to an outcome is polled. */
function follow() {
  const isInbox = live.querySelector("#waiting");
  if (!isInbox || live.querySelector("[data-unsettled]")) timer = setTimeout(refresh, POLL_MS);
}

/** Has the server make the preview of a row again, as it is opened. */
async function lookAgain({ target }) {
  const url = target.open && target.querySelector(":scope > [data-on-open]")?.dataset.onOpen;
  if (!url) return;
  await fetch(url, { headers: { Accept: "application/json" } }).catch(() => {});
  refresh();
}

if (live) {
  follow();
  live.addEventListener("toggle", lookAgain, true);
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("envoy:approvals", refresh);
  // A double click's second half can land on the next page, where another call has moved up.
  live.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  });
}
