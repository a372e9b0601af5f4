// Tables, and how a cell shows that it has no value.

import { h } from "../dom.js";
import { empty } from "./layout.js";

export const missing = () => h("span.missing", { role: "img", "aria-label": "no value", title: "No value" }, "—");

/** `show(value)`, or a dash for a value that is not known. */
export const known = (value, show = (it) => it) => (value === null || value === undefined ? missing() : show(value));

/**
 * Builds a table. A column is `[heading, cell(row), classes]`. The class `number` aligns it right, `prose`
 * lets it wrap, and `optional` hides it on a phone. A row whose `stale` is true is styled as stale.
 */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  const shown = columns.filter(Boolean);
  const line = (row) => h("tr", { class: row.stale === true && "stale" },
    shown.map(([, cell, classes]) => h("td", { class: classes }, known(cell(row)))));
  return h("div.scroll",
    h("table",
      h("thead", h("tr", shown.map(([title, , classes]) => h("th", { scope: "col", class: classes }, title)))),
      h("tbody", rows.map(line))));
}
