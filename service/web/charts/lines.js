// Line charts over time. A line is never drawn across a period that has no values.

import { s } from "../dom.js";
import { moment } from "../format.js";
import { limitsOf } from "../measures.js";
import { aroundLimits, figure, limitZones, plot, summary } from "./plot.js";
import { pc, timeScale, valueScale } from "./scale.js";

/**
 * The chart (`title`) and sample (`time`) under the cursor. It is stored outside the chart so that it
 * survives a refresh.
 */
let pointed = null;
addEventListener("hashchange", () => (pointed = null));

/**
 * `timeline` is `{ from, to, points, gaps, restarts }`, and a point `{ time, sample, followsGap }`.
 * Each of `series` gives a sample's number, or null.
 */
export function lineChart(title, quantity, series, timeline, thresholds) {
  const { from, to, points, gaps, restarts } = timeline;
  const lines = series.map((valueOf) => points.map((point) => ({ ...point, value: valueOf(point.sample) ?? null })));
  const values = lines.flat().map((it) => it.value).filter((it) => it !== null);
  if (!values.length) return figure(title, quantity.unit);

  const limits = limitsOf(quantity, thresholds);
  const x = timeScale(from, to);
  const y = valueScale([...values, ...(quantity.threshold ? aroundLimits(limits) : [0])]);
  const upright = (name, time, ...more) => s(name, { x1: pc(x.at(time)), x2: pc(x.at(time)), y2: "100%" }, more);

  function trace(line) {
    const stretches = unbroken(line);
    const path = stretches.map((it) => `M${it.map(({ time, value }) => `${x.at(time).toFixed(2)} ${y.at(value).toFixed(2)}`).join("L")}`);
    return [
      s("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, s("path.trace", { d: path.join("") })),
      stretches.filter((it) => it.length === 1).map(([{ time, value }]) => s("circle.dot", { cx: pc(x.at(time)), cy: pc(y.at(value)), r: 2 })),
    ];
  }

  const readings = (n) => {
    const numbers = lines.map((line) => line[n].value).filter((it) => it !== null);
    return [...new Set(numbers.map((it) => quantity.text(it)))].join(" to ") || "no value";
  };
  const readout = (n) => `${readings(n)} at ${moment(points[n].time)}`;
  const last = points.length - 1;
  const nearest = (time) => {
    const distances = points.map((it) => Math.abs(it.time - time));
    return distances.indexOf(Math.min(...distances));
  };
  const current = () => (pointed?.title === title ? nearest(pointed.time) : last);

  // A refresh copies these handlers onto the elements already on the screen, and discards the ones built
  // here. So the handlers must find their elements through the event.
  function point({ currentTarget: svg }, n) {
    pointed = { title, time: points[n].time };
    svg.closest("figure").querySelector(".note").textContent = readout(n);
    svg.querySelector(".cursor").replaceWith(upright("line.cursor", points[n].time));
  }
  function leave(event) {
    const other = pointed?.title === title ? null : pointed;
    point(event, last);
    pointed = other;
  }
  const handlers = {
    onpointermove(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      point(event, nearest(from + ((to - from) * (event.clientX - left)) / width));
    },
    onpointerleave: (event) => event.pointerType === "mouse" && leave(event),
    onblur: leave,
    onkeydown(event) {
      const n = { ArrowLeft: current() - 1, ArrowRight: current() + 1, Home: 0, End: last }[event.key];
      if (n === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      point(event, Math.min(last, Math.max(0, n)));
    },
  };

  return figure(title, quantity.unit, readout(current()),
    plot({ "aria-label": summary(`${title} over time`, quantity, values), tabindex: 0, ...handlers }, y, x.ticks, [
      limitZones(limits, y),
      gaps.map(([start, end]) => s("rect.gap", { x: pc(x.at(start)), width: pc(x.at(end) - x.at(start)), height: "100%" })),
      restarts.map((time) => upright("line.restart", time)),
      lines.map(trace),
      upright("line.cursor", points[current()].time),
    ]));
}

function unbroken(line) {
  const stretches = [[]];
  for (const point of line) {
    if (point.value === null || point.followsGap) stretches.push([]);
    if (point.value !== null) stretches.at(-1).push(point);
  }
  return stretches.filter((it) => it.length);
}
