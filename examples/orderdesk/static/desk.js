// Shows the page's data afresh when the assistant may have changed it. Only the parts marked
// `data-fresh` are replaced, so a form keeps its text and its focus.

let latest;

document.addEventListener("envoy:call-settled", async ({ detail }) => {
  if (detail.status !== "ok" && detail.status !== "unknown") return;
  const asked = (latest = fetch(location.href));
  const response = await asked;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (asked !== latest || !response.ok || response.redirected) return;
  for (const part of page.querySelectorAll("[data-fresh]")) document.getElementById(part.id)?.replaceWith(part);
});
