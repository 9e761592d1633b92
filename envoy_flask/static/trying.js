// Keeps a replay's progress current below an editor, and says when the form has moved on from it.

import { morphChildren, parse } from "./morph.js";

const POLL_MS = 1000;
const panel = document.querySelector("#replay");
const progress = panel.querySelector("[data-progress]");

async function refresh() {
  try {
    const response = await fetch(progress.dataset.progress, { headers: { Accept: "application/json" } });
    const { html, error } = await response.json();
    if (response.ok) morphChildren(progress, parse(html));
    else if (response.status < 500 && response.status !== 401) progress.textContent = error;
  } catch {
    // Offline, or the server is restarting. The next poll tries again.
  }
  follow();
}

function follow() {
  const isRunning = Boolean(progress.querySelector("progress"));
  panel.querySelector("[data-while-running]")?.toggleAttribute("hidden", !isRunning);
  if (isRunning) setTimeout(refresh, POLL_MS);
}

if (progress) {
  // A reload or Forward brings back the page as it was at Start, so ask at once.
  if (progress.querySelector("progress")) refresh();
  panel.closest("form").addEventListener("input", ({ target }) => {
    if (target.name && target.name !== "viewer") panel.querySelector("[data-outdated]").hidden = false;
  });
}
