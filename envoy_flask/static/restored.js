// Back and Forward bring pages from the browser's caches, whoever is signed in by now.
// This runs in Envoy's pages, and in a host's page that has a panel.

const tabs = new BroadcastChannel("envoy-pages");

/** Unlike a reload, this posts no form again and refills no field. */
function loadAfresh() {
  document.body.replaceChildren();
  location.replace(location.href.split("#")[0]);
}

/** The tag of whoever is signed in, or null if the server does not say. */
async function whoIsHere(url) {
  const options = { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(5000) };
  const response = await fetch(url, options).catch(() => null);
  if (response?.redirected || response?.status === 401) return "";
  return (await response?.json().catch(() => null))?.who ?? null;
}

/** Keep a restored page hidden until it is known to be still `who`'s. Resolves to whether it is. */
export async function guardRestoredPage(who, sessionUrl) {
  if (window !== top) return true;
  // A message drops the pages that listen for it from the back-forward cache. They would come back
  // with what they knew of the chat and, in Firefox, write their old sessionStorage over the new.
  tabs.onmessage = () => {};
  tabs.postMessage("a later page has loaded");
  if (!who) return true;

  // Envoy's own pages are fetched again, but Chromium refills them with what was typed before.
  // A host's history entries are its own, so they are not marked.
  if (document.querySelector("meta[name=envoy-session]") && window.navigation?.currentEntry) {
    const typist = navigation.currentEntry.getState()?.who ?? who;
    navigation.updateCurrentEntry({ state: { who } });
    if (typist !== who) return loadAfresh() ?? false;
  }

  // An animation, which needs no style that a host's CSP could refuse.
  let veil;
  const hide = () => (veil ??= document.documentElement.animate({ opacity: [0, 0] }, { fill: "forwards" }));

  async function check() {
    hide();
    // With no answer, the last page that this browser loaded tells who is here.
    const now = (await whoIsHere(sessionUrl)) ?? lastHere() ?? who;
    if (now !== who) return loadAfresh() ?? false;
    veil?.cancel();
    veil = null;
    return true;
  }

  addEventListener("pagehide", ({ persisted }) => persisted && hide());
  addEventListener("pageshow", ({ persisted }) => persisted && check());
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") return check();
  lastHere(who);
  return true;
}

function lastHere(who) {
  try {
    if (who) localStorage.setItem("envoy-who", who);
    return localStorage.getItem("envoy-who");
  } catch {
    return null; // Storage is blocked.
  }
}
