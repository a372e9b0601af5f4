// The history of a CMTS or a node: the spread of one measure among its modems, and its devices by state.

import { lineChart, lineFooter } from "../charts/lines.js";
import { MAX_SAMPLES, timeline } from "../charts/timeline.js";
import { h } from "../dom.js";
import { links } from "../links.js";
import { DEVICE_COUNT, MEASURES, measure } from "../measures.js";
import { card, empty, menu } from "../parts/layout.js";
import { bounds, periodChoices, recent, zoomed } from "../parts/periods.js";

const RANGES = ["24h", "7d", "30d", "90d", "400d"];

export const HISTORY_VARIABLES = "$from: DateTime, $to: DateTime, $plot: Measure!";
export const HISTORY = `history(from: $from, to: $to, points: ${MAX_SAMPLES}) {
  at devices offline stale spread(measure: $plot) { low median high }
}`;

const SPREAD = [
  { name: "low", read: (it) => it.spread?.low, look: "extreme" },
  { name: "median", read: (it) => it.spread?.median },
  { name: "high", read: (it) => it.spread?.high, look: "extreme" },
];
// Fresh devices have a chart of their own, because on their axis a few that are down would not show.
const FRESH = [{ read: (it) => it.devices - it.offline - it.stale, look: "fresh-line" }];
const NOT_FRESH = [
  { name: "offline", read: (it) => it.offline, look: "offline-line" },
  { name: "stale", read: (it) => it.stale, look: "stale-line" },
];
const LEGEND = [["line", "Median"], ["extreme", "Low and high"], ["good", "Fresh"], ["off", "Offline"], ["warn", "Stale"], ["gap", "No samples"]];

const periodOf = (options) => zoomed(recent(RANGES, options.range, "7d"), options);

/** The variables of `HISTORY`. */
export const historyWanted = (options) => ({ ...bounds(periodOf(options)), plot: measure(options.plot).id });

export function historyCard(samples, options, thresholds) {
  const [period, { id, title, quantity }] = [periodOf(options), measure(options.plot)];
  const controls = h("div.actions",
    menu("Measure", MEASURES.map((it) => [it.id, it.title]), id, (it) => links.here({ plot: it })),
    periodChoices(period));
  if (!samples.length) return card("History", controls, empty("There are no samples in this period."));

  const times = timeline(samples, period);
  return card("History", controls,
    lineChart(title, quantity, SPREAD, times, thresholds),
    h("div.charts.pairs",
      lineChart("Fresh devices", DEVICE_COUNT, FRESH, times, thresholds),
      lineChart("Offline and stale devices", DEVICE_COUNT, NOT_FRESH, times, thresholds)),
    lineFooter(LEGEND, samples));
}
