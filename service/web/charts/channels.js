// A column chart of one quantity for every channel, drawn against its limits.

import { s } from "../dom.js";
import { allowed, breach, limitsOf, withUnit } from "../measures.js";
import { across, aroundLimits, figure, limitZones, plot, span, summary } from "./plot.js";
import { pc, valueScale } from "./scale.js";

/** The percentage of the axis that one label needs, in a wide chart and in a narrow one. */
const [ROOM, NARROW_ROOM] = [7, 13];
const WIDEST_COLUMN = 10;

/** A column is `{ label, name, quantity, value, stale, isBroad }`. */
export function channelChart(title, columns, thresholds) {
  const { quantity } = columns[0];
  const values = columns.map((it) => it.value).filter((it) => it !== null);
  if (!values.length) return figure(title, quantity.unit);

  const slots = layOut(columns).map((it) => ({ ...it, limits: limitsOf(it.quantity, thresholds) }));
  const y = valueScale([Math.min(...values) - 1, ...values, ...slots.flatMap((it) => aroundLimits(it.limits))]);
  const zones = runs(slots).map(([first, last]) => limitZones(first.limits, y, first.left, last.right));
  return figure(title, quantity.unit, allowed(quantity, thresholds),
    plot({ "aria-label": summary(`${title} by channel`, quantity, values) }, y, ticks(slots), [zones, slots.map((it) => draw(it, y))]));
}

/** Gives each column its horizontal slot. Among many channels, a broad (OFDM or OFDMA) one gets a wider slot. */
function layOut(columns) {
  const weight = (column) => (column.isBroad ? Math.max(1, columns.length / 6) : 1);
  const unit = 100 / columns.reduce((sum, it) => sum + weight(it), 0);
  let right = 0;
  return columns.map((column) => {
    const left = right;
    right += unit * weight(column);
    return { ...column, left, right, middle: (left + right) / 2 };
  });
}

function draw({ name, quantity, value, stale, limits, left, right, middle }, y) {
  const side = value !== null && breach(value, limits);
  const says = value === null ? ["no value"] : [withUnit(quantity, value), side && `too ${side}`, stale && "stale"];
  const half = Math.min(0.7 * (right - left), WIDEST_COLUMN) / 2;
  const [top, base] = [y.at(value), Math.min(100, Math.max(0, y.at(0)))];
  return s("g.channel", { class: stale ? "stale" : side && "bad" },
    s("title", `${name}: ${says.filter(Boolean).join(", ")}`),
    span("rect.target", left, right),
    value === null ? s("text", { x: pc(middle), y: "50%" }, "?") : [
      s("rect.column", { x: pc(middle - half), width: pc(2 * half), y: pc(Math.min(top, base)), height: pc(Math.abs(base - top)) }),
      // A column for 0 dBmV has no height, so the line across its top is all that shows.
      across("line.cap", top, middle - half, middle + half),
    ]);
}

/** Picks as many axis labels as fit, preferring those of broad channels. */
function ticks(slots) {
  const spaced = (some, room) => some.reduce(
    (kept, slot) => (kept.every((it) => Math.abs(it.middle - slot.middle) >= room) ? [...kept, slot] : kept), []);
  const shown = spaced(slots.toSorted((a, b) => b.isBroad - a.isBroad), ROOM);
  const whenNarrow = spaced(shown, NARROW_ROOM);
  return shown.map((slot) => ({ at: slot.middle, label: slot.label, isCrowded: !whenNarrow.includes(slot) }));
}

/** Groups neighbouring slots that have the same limits. Returns the first and the last slot of each group. */
function runs(slots) {
  const starts = slots.filter((slot, n) => slot.quantity !== slots[n - 1]?.quantity);
  const ends = slots.filter((slot, n) => slot.quantity !== slots[n + 1]?.quantity);
  return starts.map((first, n) => [first, ends[n]]);
}
