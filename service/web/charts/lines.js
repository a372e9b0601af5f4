// Line charts over time. A line is never drawn across an outage, or a period that has no values.

import { h, s } from "../dom.js";
import { counted, moment } from "../format.js";
import { limitsOf } from "../measures.js";
import { note } from "../parts/layout.js";
import { legend } from "./bar.js";
import { cursor } from "./cursor.js";
import { aroundLimits, figure, limitZones, plot, span, summary, upright } from "./plot.js";
import { pc, timeScale, valueScale } from "./scale.js";

/**
 * Each of `series` is `{ read, name, look }`. `read` gives a sample's number, or null. Series without a name
 * are the two ends of a range. `look` is a line's class.
 */
export function lineChart(title, quantity, series, timeline, thresholds) {
  const { from, to, points, gaps, outages, restarts } = timeline;
  const lines = series.map(({ read }) => points.map((point) => ({ ...point, value: read(point.sample) ?? null })));
  const values = lines.flat().map((it) => it.value).filter((it) => it !== null);
  if (!values.length) return figure(title, quantity.unit);

  const limits = limitsOf(quantity, thresholds);
  const x = timeScale(from, to);
  const y = valueScale([...values, ...(quantity.axis ? [...quantity.axis, limits.max ?? 0] : aroundLimits(limits))]);

  function trace(line, n) {
    const stretches = unbroken(line);
    const path = stretches.map((it) => `M${it.map(({ time, value }) => `${x.at(time).toFixed(2)} ${y.at(value).toFixed(2)}`).join("L")}`);
    return s("g", { class: series[n].look },
      s("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, s("path.trace", { d: path.join("") })),
      stretches.filter((it) => it.length === 1).map(([{ time, value }]) => s("circle.dot", { cx: pc(x.at(time)), cy: pc(y.at(value)), r: 2 })));
  }

  function readout({ time, sample }) {
    const present = series.filter(({ read }) => (read(sample) ?? null) !== null);
    const texts = present.map(({ read, name }) => [name, quantity.text(read(sample))].filter(Boolean).join(" "));
    return `${[...new Set(texts)].join(series[0].name ? ", " : " to ") || "no value"} at ${moment(time)}`;
  }

  const { text, marks, attributes } = cursor(title, timeline, x, readout);
  return figure(title, quantity.unit, text,
    plot({ "aria-label": summary(`${title} over time`, quantity, values), ...attributes }, y, x.ticks, [
      limitZones(limits, y),
      // The groups keep each kind of mark in its place in the DOM, however many of the others a refresh adds.
      s("g", gaps.map((times) => span("rect.gap", ...times.map(x.at)))),
      s("g", outages.map((times) => span("rect.outage", ...times.map(x.at)))),
      s("g", restarts.map((time) => upright("line.restart", x.at(time)))),
      lines.map(trace),
      marks,
    ]));
}

/** What stands below a card's line charts. `key` is the pairs of their legend. */
export function lineFooter(key, samples) {
  return h("footer", legend(key), note(`${counted(samples.length, "sample")} since ${moment(samples[0].at)}. Drag across a plot to zoom in.`));
}

function unbroken(line) {
  const stretches = [[]];
  for (const point of line) {
    if (point.value === null || point.followsGap) stretches.push([]);
    if (point.value !== null) stretches.at(-1).push(point);
  }
  return stretches.filter((it) => it.length);
}
