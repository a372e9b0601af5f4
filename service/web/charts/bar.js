// A stacked bar that shows the parts of a total.

import { h, s } from "../dom.js";
import { fixed } from "../format.js";
import { pc } from "./scale.js";

/**
 * Each part is `{ label, count, fill }`. If the parts add up to less than `whole`, the rest of the bar is
 * blank.
 */
export function bar(parts, whole) {
  const present = parts.filter((part) => part.count > 0);
  const label = present.map((part) => `${fixed(part.count)} ${part.label}`).join(", ") || "none";
  let before = 0;
  const pieces = present.map(({ count, fill }) => {
    const x = pc((100 * before) / whole);
    before += count;
    return s("rect", { class: `fill-${fill}`, x, width: pc((100 * count) / whole), height: "100%" });
  });
  return s("svg.bar", { role: "img", "aria-label": label }, s("title", label), pieces);
}

/** A chart's legend, from `[fill, text]` pairs. */
export function legend(pairs) {
  return h("div.legend", pairs.map(([fill, text]) => h("span", h("i", { class: `fill-${fill}` }), text)));
}
