// Moves the first admin's code from the link's fragment into the form.

const field = document.querySelector("[name=code]");

function takeCode() {
  if (location.hash.length < 2) return;
  field.value = location.hash.slice(1);
  field.closest(".field").hidden = true;
}

takeCode();
addEventListener("hashchange", takeCode);
