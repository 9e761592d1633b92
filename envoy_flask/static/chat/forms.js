// Sends a form without leaving the page, so that a refusal loses nothing that was typed.

const sending = new WeakSet();

export function showError(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice danger" });
  notice.textContent = message;
  document.querySelector("[data-error]").replaceChildren(...(message ? [notice] : []));
}

/** Resolves to the server's answer, or to null after showing why there is none. */
export async function post(url, body) {
  const token = document.querySelector("meta[name=csrf-token]").content;
  const headers = { Accept: "application/json", "X-CSRF-Token": token };
  showError(null);
  let response;
  try {
    response = await fetch(url, { method: "POST", body, headers });
  } catch {
    showError("The server could not be reached. Check the connection and try again.");
    return null;
  }
  const answer = (await response.json().catch(() => null)) ?? {};
  if (response.ok) return answer;
  const fallback =
    response.status === 413
      ? "The request is larger than the server in front of Envoy allows. Attach smaller files."
      : `The server answered with status ${response.status}. Try again.`;
  showError(answer.error ?? fallback);
  return null;
}

export async function submit(form, submitter) {
  if (sending.has(form)) return null;
  sending.add(form);
  const answer = await post(form.getAttribute("action"), new FormData(form, submitter));
  sending.delete(form);
  return answer;
}
