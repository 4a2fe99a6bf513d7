// Marks spans in a text. A span is [start, end, type], counted in Unicode code points, as Python counts them.
"use strict";

const card = document.getElementById("spans");
const characters = [...JSON.parse(card.dataset.text)];
const field = card.querySelector("input[name=spans]");
const paragraph = card.querySelector(".biography");
const typeButtons = [...card.querySelectorAll("button[value]")];
let spans = JSON.parse(field.value);

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function draw() {
  field.value = JSON.stringify(spans);
  const cuts = [...new Set([0, characters.length, ...spans.flatMap((span) => span.slice(0, 2))])].sort((a, b) => a - b);
  paragraph.replaceChildren(...cuts.slice(1).map((end, place) => {
    const isMarked = spans.some((span) => span[0] <= cuts[place] && end <= span[1]);
    return element(isMarked ? "mark" : "span", characters.slice(cuts[place], end).join(""));
  }));
  card.querySelector("ul").replaceChildren(...spans.map((span) => {
    const row = element("li", "");
    const description = element("span", ` ${characters.slice(span[0], span[1]).join("")}`);
    description.prepend(element("span", typeButtons.find((button) => button.value === span[2]).lastChild.textContent, "tag"));
    const remove = Object.assign(element("button", "Remove", "quiet"), { type: "button" });
    remove.onclick = () => { spans = spans.filter((other) => other !== span); draw(); };
    row.append(description, remove);
    return row;
  }));
}

// Returns the number of characters of the text that come before a point of the page.
function offsetOf(node, offset) {
  const before = document.createRange();
  before.selectNodeContents(paragraph);
  const side = before.comparePoint(node, offset);
  if (side) return side < 0 ? 0 : characters.length;
  before.setEnd(node, offset);
  return [...before.toString()].length;
}

function markSelection(type) {
  const selection = getSelection();
  if (!selection.rangeCount) return;
  const range = selection.getRangeAt(0);
  let start = offsetOf(range.startContainer, range.startOffset);
  let end = offsetOf(range.endContainer, range.endOffset);
  while (start < end && /\s/.test(characters[start])) start++;
  while (start < end && /\s/.test(characters[end - 1])) end--;
  if (start === end) return;
  spans = [...spans.filter((span) => span[0] !== start || span[1] !== end), [start, end, type]].sort((a, b) => a[0] - b[0]);
  selection.removeAllRanges();
  draw();
}

for (const button of typeButtons) {
  button.onmousedown = (event) => event.preventDefault(); // Keeps the selection.
  button.onclick = () => markSelection(button.value);
}
draw();
