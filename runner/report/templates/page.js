"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Cells with nothing to sort by go last, whichever way the column runs.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  const cell = (row) => row.cells[heading.cellIndex];
  const numeric = all("tbody tr", table).some((row) => "order" in cell(row).dataset);
  const missing = (row) => numeric && !("order" in cell(row).dataset);
  const order = (a, b) =>
    numeric
      ? a.dataset.order - b.dataset.order || 0
      : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  const rows = all("tbody tr", table);
  rows.sort((a, b) => missing(a) - missing(b) || sign * order(cell(a), cell(b)));
  table.tBodies[0].append(...rows);
  all("thead th", table).forEach((other) => (other.ariaSort = null));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function filter(text) {
  const words = text.toLowerCase().split(/\s+/);
  for (const item of all("[data-find]")) {
    const found = item.dataset.find.toLowerCase();
    item.classList.toggle("out", !words.every((word) => found.includes(word)));
  }
  for (const holder of all(".grid tbody tr, section.task")) {
    holder.hidden = !holder.querySelector("[data-find]:not(.out)");
  }
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.closest("[hidden], .out")) filter((box.value = ""));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

const box = document.getElementById("filter");
box.addEventListener("input", () => filter(box.value));
for (const heading of all(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}
for (const link of all("a[href^='#']")) link.addEventListener("click", () => reveal(link.hash));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
