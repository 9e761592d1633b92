// Sends a form without leaving the page, so that a refusal loses nothing that was typed.

import { setBusy } from "../busy.js";
import { dropDraft, keepDraft, keyOfDraft } from "../drafts.js";
import { csrfToken, newKey, renewSession, showSessionEnded } from "../session.js";

// A request that is kept alive may be no larger than 64 KB.
const SMALL_CHARS = 15_000;
const UNANSWERED = "No answer came from the server. Check the connection and send it again: it will not count twice.";
const SENT_BEFORE = "This text has been sent already, with other files or choices. Send it again if you want it twice.";
/** The keys of the requests that got no answer and have no draft, by what they asked. */
const unanswered = new Map();

export function showError(message, ...more) {
  const notice = Object.assign(document.createElement("p"), { className: "notice danger" });
  notice.textContent = message;
  document.querySelector("[data-error]").replaceChildren(...(message ? [notice, ...more] : []));
}

/** Resolves to `{ ok, body }`. `sending` is given the request's key before it leaves. */
export async function request(url, body, { sending, draftKey } = {}) {
  const fields = [...body].filter(([name]) => !["csrf_token", "once"].includes(name));
  const asked = JSON.stringify([url, fields.map(([name, value]) => [name, value.name ?? value, value.size])]);
  if (!unanswered.has(asked)) unanswered.set(asked, newKey());
  const key = draftKey ?? unanswered.get(asked);
  const keepalive = asked.length < SMALL_CHARS && fields.every(([, value]) => !value.size);
  sending?.(key);

  async function attempt() {
    const headers = { Accept: "application/json", "X-CSRF-Token": csrfToken(), "Idempotency-Key": key };
    const response = await fetch(url, { method: "POST", body, headers, keepalive });
    return { status: response.status, ok: response.ok, body: (await response.json().catch(() => null)) ?? {} };
  }

  try {
    let answer = await attempt();
    if (answer.body.stale_token && (await renewSession())) answer = await attempt();
    if (answer.status < 500) unanswered.delete(asked);
    if (answer.status === 401) showSessionEnded();
    answer.body.error ??= answer.ok ? undefined : fallback(answer.status);
    return answer;
  } catch {
    return { ok: false, body: { error: UNANSWERED } };
  }
}

function fallback(status) {
  if (status === 413) return "The request is larger than the server in front of Envoy allows. Attach smaller files.";
  return `The server answered with status ${status}. Send it again: it will not count twice.`;
}

/** As `request`, with the form busy meanwhile and a refusal shown. `more` are further fields. */
export async function submit(form, submitter, { more = {}, sending } = {}) {
  const body = new FormData(form, submitter);
  for (const [name, value] of Object.entries(more)) body.set(name, value);
  showError(null);
  setBusy(form, submitter, true);
  // An opener is sent in place of the draft.
  const draftKey = submitter?.name === "opener" ? undefined : keyOfDraft(form);
  const answer = await request(form.getAttribute("action"), body, { sending, draftKey });
  if (draftKey && answer.ok) dropDraft(form);
  if (draftKey && answer.body.error?.includes("idempotency key was used before")) {
    keepDraft(form, { sent: null });
    answer.body.error = SENT_BEFORE;
  }
  setBusy(form, submitter, false);
  if (!answer.ok) showError(answer.body.error);
  return answer;
}

export function goTo(url) {
  // A frame shares its history with the host's page, whose Back button should stay its own.
  if (window === top) location.assign(url);
  else location.replace(url);
}
