// Keeps the sidebar current. The server says when it has changed, and without a socket it is polled.
// The side panel hides the sidebar, but the banner of a pause comes with it.
// Dispatches "envoy:approvals" on the document when the inbox may have changed.

import { morphChildren, parse, rendered } from "./morph.js";
import { showSessionEnded } from "./session.js";

const POLL_MS = 5000;
const LONGEST_POLL_MS = 30_000;
const live = document.querySelector("[data-sidebar]");
// A chat's own socket brings the sidebar's news too.
const hasOwnSocket = !document.querySelector("[data-chat][data-latest]");
let socket;
let isPushed = false;
let failures = 0;
let timer;

/** Tells the server which chats this page lists. */
export const listedDigest = () => live?.querySelector("[data-digest]")?.dataset.digest ?? "";

function show(parts) {
  const [pause, shown] = [parts, document].map((root) => root.querySelector("[data-pause]"));
  pause.remove();
  morphChildren(live, parts);
  if (!shown || shown.dataset.pause === pause.dataset.pause) return;
  shown.replaceWith(pause);
  rendered(pause);
}

async function refresh() {
  if (document.hidden) return;
  document.dispatchEvent(new Event("envoy:approvals"));
  try {
    const response = await fetch(live.dataset.sidebar, { headers: { Accept: "application/json" } });
    if (response.ok) show(parse(await response.text()));
    else if (response.status === 401) showSessionEnded();
  } catch {
    // Offline. The next try follows the socket's.
  }
}

function connect() {
  if (!hasOwnSocket || socket || document.hidden) return;
  const address = new URL(live.dataset.socket, location.href.replace("http", "ws"));
  address.searchParams.set("sidebar", listedDigest());
  socket = new WebSocket(address);
  socket.onmessage = ({ data }) => (JSON.parse(data).sidebar ? refresh() : setPushed(true));
  socket.onclose = () => {
    socket = null;
    setPushed(false);
  };
}

function setPushed(now) {
  // Something may have changed while nothing was listening.
  if (now !== isPushed && (failures || !now)) refresh();
  isPushed = now;
  if (now) failures = 0;
}

function poll() {
  clearTimeout(timer);
  timer = setTimeout(poll, Math.min(POLL_MS * (1 + failures / 4), LONGEST_POLL_MS));
  if (isPushed || document.hidden || document.querySelector(".session-ended")) return;
  failures++;
  connect();
  refresh();
}

function followVisibility() {
  if (document.hidden) return socket?.close();
  connect();
  refresh();
}

if (live) {
  timer = setTimeout(poll, POLL_MS);
  connect();
  addEventListener("pagehide", () => socket?.close());
  for (const type of ["visibilitychange", "envoy:signed-in"]) document.addEventListener(type, followVisibility);
  document.addEventListener("envoy:sidebar-changed", refresh);
  document.addEventListener("envoy:pushed", ({ detail }) => setPushed(detail));
}
