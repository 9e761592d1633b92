// Who this page is for, and what happens when that ends.
// Dispatches "envoy:signed-in" on the document when the same person is back.

const meta = document.querySelector("meta[name=envoy-session]");
const tokenMeta = document.querySelector("meta[name=csrf-token]");
const tabs = new BroadcastChannel("envoy");

export const who = meta?.dataset.who ?? "";
export const csrfToken = () => tokenMeta.content;
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export let hasSignedOut = false;

/** Take up the session's present CSRF token. Resolves to whether it is still this person's. */
export async function renewSession() {
  const now = await (await fetch(meta.content, { headers: { Accept: "application/json" } })).json();
  if (now.who !== who && !("visitor" in meta.dataset)) return false;
  tokenMeta.content = now.csrf_token;
  for (const field of document.querySelectorAll("[name=csrf_token]")) field.value = now.csrf_token;
  return true;
}

export function showSessionEnded() {
  if (document.querySelector(".session-ended")) return;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const bar = make("div", { className: "notice warning session-ended", role: "alert" });
  // The server sends this address on to its sign-in, which cannot show inside a panel.
  const href = location.pathname + location.search;
  const link = make("a", { className: "button small", href, textContent: "Sign in again" });
  if (window !== top) link.target = "_blank";
  bar.append(make("p", { className: "grow", textContent: "You are no longer signed in." }), link);
  document.body.append(bar);
}

async function resume() {
  const bar = document.querySelector(".session-ended");
  if (!bar || document.hidden || !(await renewSession().catch(() => false))) return;
  bar.remove();
  hasSignedOut = false;
  document.dispatchEvent(new Event("envoy:signed-in"));
}

/** A host's sign-out may change nothing but the cookie, which an open socket cannot notice. */
export function watchHostsSession(ended) {
  if (!("hosted" in meta.dataset) || "visitor" in meta.dataset) return;
  setInterval(async () => {
    if (!document.hidden && !(await renewSession().catch(() => true))) ended();
  }, 25_000);
}

function forget() {
  hasSignedOut = true;
  try {
    for (const key of Object.keys(sessionStorage)) {
      if (key.startsWith("envoy-")) sessionStorage.removeItem(key);
    }
  } catch {
    // With storage blocked, nothing was kept.
  }
}

function signOut({ target }) {
  if (!target.closest("[data-sign-out]")) return;
  forget();
  tabs.postMessage("signed-out");
}

tabs.onmessage = () => {
  forget();
  for (const box of document.querySelectorAll("[data-composer] textarea")) box.value = "";
};
document.addEventListener("click", signOut);
document.addEventListener("visibilitychange", resume);
addEventListener("focus", resume);
