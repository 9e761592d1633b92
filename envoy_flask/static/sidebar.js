// Keeps the sidebar's chats and its count of approvals current.
// Dispatches "envoy:approvals" on the document when that count changes.

import { inPanel } from "./framed.js";
import { morphChildren, parse } from "./morph.js";

const POLL_MS = 4000;
// Most open pages are left alone, and a thousand of them would keep a server busy.
const LEFT_ALONE_MS = 120_000;
const SLOW_POLL_MS = 30_000;
const live = document.querySelector("[data-sidebar]");
const count = () => live.querySelector("[data-count]")?.dataset.count;
let timer;
let touchedAt = Date.now();

const isLeftAlone = () => Date.now() - touchedAt > LEFT_ALONE_MS;

function touch() {
  const wasLeftAlone = isLeftAlone();
  touchedAt = Date.now();
  if (wasLeftAlone) refresh();
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  try {
    const response = await fetch(live.dataset.sidebar, { headers: { Accept: "application/json" } });
    if (response.ok) {
      const before = count();
      morphChildren(live, parse(await response.text()));
      if (count() !== before) document.dispatchEvent(new Event("envoy:approvals"));
    }
  } catch {
    // Offline. The next poll tries again.
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, isLeftAlone() ? SLOW_POLL_MS : POLL_MS);
}

if (live && !inPanel) {
  timer = setTimeout(refresh, POLL_MS);
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("envoy:chat-changed", refresh);
  for (const type of ["pointermove", "pointerdown", "keydown"]) document.addEventListener(type, touch);
}
