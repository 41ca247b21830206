// @ts-check
// Searches, filters, sorts and saves kernlake's tables in place. Without it, they are still whole.
"use strict";

const byText = new Intl.Collator("en", { numeric: true });
/** A shorter table is read at a glance, and gets no filters. */
const FEWEST_ROWS_TO_FILTER = 8;

/** @param {HTMLTableCellElement} cell */
function textOf(cell) {
  return cell.textContent?.trim() ?? "";
}

/** @param {HTMLTableCellElement} cell */
function numberOf(cell) {
  return parseFloat(cell.dataset.value ?? textOf(cell).replaceAll(",", ""));
}

/**
 * A number matches only a whole number, so that `level1 97` and `level1/9` each find one problem.
 * @param {string} word
 */
function patternOf(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (/^\d{1,4}$/.test(word)) return new RegExp(`[ /]${literal}(?![a-z0-9-])`);
  return new RegExp(
    (/^\d+_/.test(word) ? "(?<![a-z0-9])" : "") + literal + (/\/\d+$/.test(word) ? "(?!\\d)" : ""),
  );
}

/**
 * Text that a spreadsheet would run as a formula gets an apostrophe in front.
 * @param {string} text
 */
function csvField(text) {
  const safe = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

class DataTable {
  /** @param {HTMLTableElement} table */
  constructor(table) {
    this.table = table;
    this.headings = Array.from(table.querySelectorAll("th"));
    this.rows = Array.from(table.tBodies[0].rows);
    /** @type {Map<HTMLTableRowElement, string>} */
    this.words = new Map();
    // A page's main table has the short names in the address.
    this.prefix = table.id === "searched" ? "" : `${table.dataset.name}.`;
    this.search = element("input", {
      type: "search",
      placeholder: "Search",
      ariaLabel: "Search the table",
    });
    this.matches = element("output");
    this.filters = this.headings
      .filter((heading) => heading.dataset.filter)
      .map((heading) => this.makeFilter(heading));

    this.addTools();
    this.headings.forEach((heading) => this.makeSortable(heading));
    this.restore();
    // Browsers fill forms in again after Back, and the address must win.
    addEventListener("pageshow", () => this.restore());
  }

  /** @param {HTMLTableCellElement} heading */
  makeFilter(heading) {
    const values = [...new Set(this.rows.map((row) => textOf(row.cells[heading.cellIndex])))].sort(
      byText.compare,
    );
    const name = heading.dataset.filter ?? "";
    const select = element(
      "select",
      { name },
      new Option("all", ""),
      ...values.map((value) => new Option(value, value)),
    );
    select.addEventListener("change", () => this.choose(name, select.value));
    const isUseful = values.length > 1 && (this.prefix === "" || this.rows.length >= FEWEST_ROWS_TO_FILTER);
    return {
      column: heading.cellIndex,
      select,
      label: element("label", { hidden: !isUseful }, `${textOf(heading)} `, select),
    };
  }

  addTools() {
    const frame = this.table.parentElement ?? this.table;
    const above = element(
      "div",
      { className: "tools" },
      ...this.filters.map((filter) => filter.label),
      this.matches,
    );
    if (this.prefix === "") {
      [this.search.id, this.matches.id] = ["search", "matches"];
      this.search.addEventListener("input", () => this.choose("q", this.search.value));
      above.prepend(this.search);
    }
    if (this.prefix === "" || this.filters.some((filter) => !filter.label.hidden)) frame.before(above);

    const download = element("button", { onclick: () => this.save() }, "Download CSV");
    frame.after(element("div", { className: "tools below" }, download));
    const cue = element("p", { className: "cue", hidden: true }, "Scroll sideways for more columns →");
    frame.before(cue);
    const showCue = () => (cue.hidden = frame.scrollWidth <= frame.clientWidth + 1);
    new ResizeObserver(() => requestAnimationFrame(showCue)).observe(frame);
  }

  /** @param {HTMLTableCellElement} heading */
  makeSortable(heading) {
    const name = textOf(heading);
    const onclick = () => this.choose("sort", heading.ariaSort === "ascending" ? `-${name}` : name);
    heading.append(element("button", { onclick }, ...heading.childNodes));
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  choose(name, value) {
    remember(this.prefix + name, value);
    if (name === "sort") this.sort();
    else this.filter();
  }

  restore() {
    this.search.value = recall(`${this.prefix}q`);
    for (const { select } of this.filters) {
      const value = recall(this.prefix + select.name);
      // A link from an older report may name what is gone, and must then show no rows.
      if (!Array.from(select.options).some((option) => option.value === value))
        select.add(new Option(value, value));
      if (value && select.parentElement) select.parentElement.hidden = false;
      select.value = value;
    }
    this.filter();
    this.sort();
  }

  /**
   * Times and dates are not searched.
   * @param {HTMLTableRowElement} row
   */
  wordsOf(row) {
    if (!this.words.has(row)) {
      const named = Array.from(row.cells).filter(
        (cell) => !this.headings[cell.cellIndex].matches(".n, .when"),
      );
      const words = [
        row.dataset.words,
        ...named.map((cell) => `${textOf(cell)} ${cell.dataset.words ?? ""}`),
      ];
      this.words.set(row, ` ${words.join(" ").toLowerCase()}`);
    }
    return this.words.get(row) ?? "";
  }

  filter() {
    const patterns = this.search.value.toLowerCase().split(/\s+/).filter(Boolean).map(patternOf);
    const chosen = this.filters.filter(({ select }) => select.value);
    for (const row of this.rows) {
      const passesFilters = chosen.every(({ column, select }) => textOf(row.cells[column]) === select.value);
      row.hidden = !passesFilters || !patterns.every((pattern) => pattern.test(this.wordsOf(row)));
    }
    const shown = this.rows.filter((row) => !row.hidden).length;
    this.matches.value = `${shown.toLocaleString("en")} of ${this.rows.length.toLocaleString("en")}`;
  }

  /** Cells without a number go last in either direction. */
  sort() {
    const order = recall(`${this.prefix}sort`);
    const sign = order.startsWith("-") ? -1 : 1;
    const heading = this.headings.find((heading) => textOf(heading) === order.replace(/^-/, ""));
    if (!heading) return;
    this.headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";

    const keyed = this.rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, text: textOf(cell), number: numberOf(cell) };
    });
    if (heading.classList.contains("n")) {
      keyed.sort(
        (a, b) => Number(isNaN(a.number)) - Number(isNaN(b.number)) || sign * (a.number - b.number) || 0,
      );
    } else {
      keyed.sort((a, b) => sign * byText.compare(a.text, b.text));
    }
    // Emptying the body first is far quicker than moving each row out of it.
    const body = this.table.tBodies[0];
    body.replaceChildren();
    keyed.forEach(({ row }) => body.append(row));
  }

  /** The rows that are shown, in their order. */
  save() {
    const shown = Array.from(this.table.rows).filter((row) => !row.hidden);
    const field = (/** @type {HTMLTableCellElement} */ cell) =>
      csvField(cell.dataset.value ?? textOf(cell).replace(/^–$/, ""));
    const lines = shown.map((row) => `${Array.from(row.cells, field).join(",")}\r\n`);
    save(`${this.table.dataset.name}.csv`, "text/csv", `\ufeff${lines.join("")}`);
  }
}

/** An address such as `runs.html#H100` is a search, or a filter if it is a host's whole name. */
function moveFragmentToQuery() {
  const table = document.getElementById("searched");
  const words = new URLSearchParams(`q=${location.hash.slice(1)}`).get("q");
  if (!table || !words || document.getElementById(words)) return;
  const isHost = Array.from(table.querySelectorAll("a[href*='hosts/']")).some(
    (link) => link.textContent === words,
  );
  history.replaceState(null, "", location.pathname);
  remember(isHost ? "host" : "q", words);
}

moveFragmentToQuery();
for (const table of document.querySelectorAll("table")) new DataTable(table);
