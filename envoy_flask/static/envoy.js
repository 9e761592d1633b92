// What every page gets: times in the reader's zone, copy buttons, confirmations and menus.

import "./busy.js";
import "./drafts.js";
import "./framed.js";
import "./frame-history.js";
import "./sidebar.js";
import { guardRestoredPage } from "./restored.js";

const session = document.querySelector("meta[name=envoy-session]");
guardRestoredPage("visitor" in session.dataset ? "" : session.dataset.who, session.content);

const TIME_FORMATS = {
  datetime: { dateStyle: "medium", timeStyle: "short" },
  date: { dateStyle: "medium" },
  time: { timeStyle: "short" },
  exact: { dateStyle: "medium", timeStyle: "medium" },
};

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time[data-format]")) {
    const moment = new Date(time.dateTime);
    const today = moment.toDateString() === new Date().toDateString();
    const format = time.dataset.format === "time" && !today ? "datetime" : time.dataset.format;
    const text = moment.toLocaleString(undefined, TIME_FORMATS[format]);
    if (time.textContent !== text) time.textContent = text;
    time.title = moment.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
  }
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The clipboard API is missing over plain HTTP, and refused in some frames.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
}

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  const button = target.closest("[data-copy]");
  if (!button) return;
  await copy(button.dataset.copy || button.closest(".code").querySelector("pre").textContent);
  const label = button.querySelector("span");
  if (label.textContent === "Copied") return;
  const resting = label.textContent;
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = resting), 1500);
});

document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

document.addEventListener(
  "submit",
  (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  },
  { capture: true },
);

// A menu opens upward where there is no room below it.
document.addEventListener(
  "toggle",
  ({ target }) => {
    const items = target.matches(".menu[open]") && target.querySelector(".menu-items");
    if (!items) return;
    items.classList.remove("upward");
    items.classList.toggle("upward", items.getBoundingClientRect().bottom > innerHeight);
  },
  { capture: true },
);

// Whoever adds markup to the page dispatches this on it.
document.addEventListener("envoy:render", ({ target }) => localizeTimes(target));
localizeTimes(document);
