// What the charts share: a caption, a grid, and the limits.

import { h, s } from "../dom.js";
import { withUnit } from "../measures.js";
import { empty } from "../parts/layout.js";
import { pc } from "./scale.js";

/**
 * A chart with its caption. If `plotted` is absent it shows "No values", because an empty grid would look
 * like zeros.
 */
export function figure(title, unit, aside, plotted) {
  return h("figure",
    h("figcaption", h("h3", title, h("span.quiet", ` ${unit}`)), plotted && h("span.note", aside)),
    plotted || empty("No values"));
}

/** A chart's description for screen readers. */
export function summary(subject, quantity, values) {
  return `${subject}, from ${withUnit(quantity, Math.min(...values))} to ${withUnit(quantity, Math.max(...values))}`;
}

/** The grid and the labels of both axes, behind `marks`. */
export function plot(attributes, y, xTicks, marks) {
  return h("div.plot",
    s("svg", { role: "img", ...attributes },
      y.ticks.map(({ at, label }) => [across("line.grid", at, 0, 100), s("text.y", { x: -7, y: pc(at) }, label)]),
      xTicks.map(({ at, label, isCrowded }) => s("text", { class: isCrowded && "crowded", x: pc(at), y: "100%", dy: 16 }, label)),
      marks));
}

export const across = (name, at, left, right) => s(name, { x1: pc(left), x2: pc(right), y1: pc(at), y2: pc(at) });

export const upright = (name, at) => s(name, { x1: pc(at), x2: pc(at), y2: "100%" });

export const span = (name, left, right) => s(name, { x: pc(left), width: pc(right - left), height: "100%" });

/** Draws the limits between two places on the horizontal axis, and shades what lies beyond them. */
export function limitZones({ min, max }, y, left = 0, right = 100) {
  const zone = (at, edge) => [
    s("rect.beyond", { x: pc(left), width: pc(right - left), y: pc(Math.min(at, edge)), height: pc(Math.abs(edge - at)) }),
    across("line.limit", at, left, right),
  ];
  return [max !== null && zone(y.at(max), 0), min !== null && zone(y.at(min), 100)];
}

/** The values that an axis must include to show these limits with a margin. */
export const aroundLimits = ({ min, max }) => [min, max].filter((it) => it !== null).flatMap((it) => [it - 1, it + 1]);
