// Enter sends, and Shift or Alt with Enter makes a line. This is not a module, so it runs before the
// box exists: an Enter that comes ahead of the modules posts the form as a page without script does.

document.addEventListener("keydown", (event) => {
  const text = event.target;
  if (event.key !== "Enter" || event.shiftKey || !text.matches?.("[data-composer] [name=text]")) return;
  // A phone has no Shift to make a line with, and its Send button is at hand.
  if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
  // Safari ends a composition before the Enter that confirms it, and marks that key as 229.
  if (event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  if (event.altKey) document.execCommand("insertText", false, "\n");
  else if (text.value.trim() || text.form.elements.files.files.length) text.form.requestSubmit();
});
