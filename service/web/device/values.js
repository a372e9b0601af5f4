// Lists every stored value of a device. For a device that is not a modem, this is the page's main content.

import { h } from "../dom.js";
import { fixed, rate } from "../format.js";
import { links } from "../links.js";
import { VALUE, valueName, valueText } from "../parts/events.js";
import { badge, card, link, note } from "../parts/layout.js";
import { table } from "../parts/table.js";

const QUERY = `query ($id: ID!) { device(id: $id) { values { ${VALUE} rate stale } } }`;
const MAX_ROWS = 2000;

export async function valuesCard({ id }, { isOpen, canClose }, ask) {
  const toggle = canClose && link(links.here({ values: isOpen ? null : "all" }), isOpen ? "Hide" : "Show");
  if (!isOpen) return card("All values", toggle);
  const values = (await ask(QUERY, { id })).device?.values ?? [];
  return card("All values", toggle,
    table([
      ["Object", valueName, "prose object"],
      ["Value", (it) => [h("bdi", valueText(it)), it.stale && [" ", badge("warn", "Stale")]], "prose"],
      ["Rate, /s", (it) => (it.type.startsWith("Counter") ? it.rate && rate(it.rate) : ""), "number optional"],
      ["Type", (it) => it.type, "optional after"],
    ], values.slice(0, MAX_ROWS), "No values have been read."),
    values.length > MAX_ROWS && note(`The first ${fixed(MAX_ROWS)} of ${fixed(values.length)}.`));
}
