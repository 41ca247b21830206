// @ts-check
// Sorts and searches the tables in place. Without it, they are still whole.
"use strict";

const byText = new Intl.Collator("en", { numeric: true });

/**
 * Cells without a number go last in either direction.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const body = table.tBodies[0];
  const keyed = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent ?? "";
    return { row, text, number: parseFloat(text.replaceAll(",", "")) };
  });
  if (heading.classList.contains("n")) {
    keyed.sort((a, b) => Number(isNaN(a.number)) - Number(isNaN(b.number)) || sign * (a.number - b.number) || 0);
  } else {
    keyed.sort((a, b) => sign * byText.compare(a.text, b.text));
  }
  // Emptying the body first is far quicker than moving each row out of it.
  body.replaceChildren();
  keyed.forEach(({ row }) => body.append(row));
}

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  for (const heading of table.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(table, heading));
  }
}

/**
 * Shows the rows that hold every word. The address's fragment is the first search.
 * @param {HTMLTableElement} table
 * @param {HTMLInputElement} input
 * @param {HTMLElement} matches
 */
function makeSearchable(table, input, matches) {
  const rows = Array.from(table.tBodies[0].rows, (row) => ({
    row,
    text: Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase(),
  }));
  const search = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    let shown = 0;
    for (const { row, text } of rows) {
      row.hidden = !words.every((word) => text.includes(word));
      shown += Number(!row.hidden);
    }
    matches.textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  };
  input.addEventListener("input", search);
  input.value ||= new URLSearchParams(`q=${location.hash.slice(1)}`).get("q") ?? "";
  search();
}

for (const table of document.querySelectorAll("table")) {
  if (table.classList.contains("sortable")) makeSortable(table);
  const input = document.querySelector("input");
  const matches = document.getElementById("matches");
  if (table.id === "searched" && input && matches) makeSearchable(table, input, matches);
}
