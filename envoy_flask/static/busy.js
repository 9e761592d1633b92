// Marks a form as busy while it is on its way, and ignores a second press meanwhile.

// A page that is still here by then has downloaded a file, or was stopped.
const GIVE_UP_MS = 15_000;

export function setBusy(form, button, isBusy) {
  form.toggleAttribute("data-busy", isBusy);
  // Not `disabled`, which would keep the button's own value out of the form.
  if (button) button.ariaDisabled = button.ariaBusy = isBusy ? "true" : null;
}

addEventListener(
  "submit",
  (event) => {
    if (!event.target.hasAttribute("data-busy")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

addEventListener("submit", ({ target, submitter, defaultPrevented }) => {
  if (defaultPrevented || target.method !== "post") return;
  const release = () => setBusy(target, submitter, false);
  setBusy(target, submitter, true);
  setTimeout(release, GIVE_UP_MS);
  addEventListener("pageshow", release, { once: true });
});
