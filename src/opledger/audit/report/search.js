const box = document.getElementById("search");
const status = document.getElementById("found");
const groups = [...document.querySelectorAll("details.group")];
const texts = new Map();

function textOf(item) {
  if (!texts.has(item)) texts.set(item, item.textContent.toLowerCase());
  return texts.get(item);
}

function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of document.querySelectorAll(".op, .event")) {
    item.hidden = !words.every((word) => textOf(item).includes(word));
  }
  for (const part of document.querySelectorAll("section, details.group")) {
    part.hidden = words.length > 0 && !part.querySelector(":is(.op, .event):not([hidden])");
  }
  for (const group of groups) group.open = words.length > 0 || "open" in group.dataset;
  const operators = document.querySelectorAll(".op:not([hidden])");
  const events = document.querySelectorAll(".event:not([hidden])");
  for (const op of operators) {
    const exact = words.length === 1 && op.querySelector(".name").textContent.toLowerCase() === words[0];
    op.open = words.length > 0 && (exact || operators.length <= 3);
  }
  const count = (items, noun) => `${items.length} ${noun}${items.length === 1 ? "" : "s"}`;
  status.textContent = words.length ? `${count(operators, "operator")}, ${count(events, "event")}` : "";
}

box.addEventListener("input", search);
// report.html?q=pool2d is a link to a search.
box.value = new URLSearchParams(location.search).get("q") ?? box.value;
if (box.value) search();
