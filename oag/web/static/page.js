// What every page does in the browser. All pages but the marking of spans also work without scripts.
"use strict";

function moveThroughCheckboxes(step) {
  const boxes = [...document.querySelectorAll(".option input[type=checkbox]")];
  boxes[Math.max(0, Math.min(boxes.length - 1, boxes.indexOf(document.activeElement) + step))]?.focus();
}

// An element with `data-key` is clicked, or focused if it is a field, when its key is pressed.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const isOwnEnter = event.key === "Enter" && event.target.matches("a, button, summary");
  const extendsSelection = event.shiftKey && event.key.startsWith("Arrow");
  if (isTyping || isOwnEnter || extendsSelection || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return moveThroughCheckboxes(event.key === "j" ? 1 : -1);
  const target = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (event.repeat) return; // A key that is held down must not answer the next items too.
  if (target.matches("input")) target.select();
  else target.click();
});

// A form that changes something may take a while, so it shows that it is busy, and is not sent twice.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (document.body.ariaBusy === "true") event.preventDefault();
  document.body.ariaBusy = "true";
});
window.addEventListener("pageshow", () => { document.body.ariaBusy = "false"; });
