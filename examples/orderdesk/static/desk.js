// Shows the page's data afresh when the assistant may have changed it.
document.addEventListener("envoy:call-settled", async ({ detail }) => {
  if (detail.status !== "ok" && detail.status !== "unknown") return;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok && !response.redirected) document.querySelector("main").replaceWith(page.querySelector("main"));
});
