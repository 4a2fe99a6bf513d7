// Keyboard shortcuts. An element with `data-key` is clicked, or focused if it is a field, when its key is pressed.
// The keys j and k move through a list of checkboxes.
"use strict";

function moveThroughCheckboxes(step) {
  const boxes = [...document.querySelectorAll(".option input[type=checkbox]")];
  boxes[Math.max(0, Math.min(boxes.length - 1, boxes.indexOf(document.activeElement) + step))]?.focus();
}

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
