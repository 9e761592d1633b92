// Holds a press that needs the page's modules until they have run, and then repeats it. Otherwise
// Edit would leave the chat, Delete would skip its question, and Copy would do nothing.
// This is not a module, so it runs before there is anything to press.

{
  const NEEDS_MODULES = "a[data-edit], button[type=button]:not([popovertarget]), button[data-confirm], [data-confirm] button";
  let pressed;

  const hold = (event) => {
    const control = event.target.closest(NEEDS_MODULES);
    if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    pressed = control;
  };

  addEventListener("click", hold, { capture: true });
  // This comes even if a module fails to load. The press then does what it does without script.
  addEventListener("DOMContentLoaded", () => {
    removeEventListener("click", hold, { capture: true });
    // After the modules' own listeners for this event.
    setTimeout(() => pressed?.isConnected && pressed.click());
  });
}
