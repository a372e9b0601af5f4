// Lays out a history in time: its samples, the gaps between them, and the outages that break its lines.

/**
 * An interval counts as a gap if it is longer than this many times the usual interval between samples. It is
 * above 2, because thinning the samples can double an interval.
 */
const GAP_STEPS = 2.5;
/** The usual interval is taken from this many on each side, because the step may have changed during the period. */
const NEIGHBOURS = 5;
export const SHORTEST_MS = 10_000;

/** About as many samples as a chart has room for. The server spreads them evenly over the period. */
export const MAX_SAMPLES = 300;

/** A failed poll's sample only repeats older values, so it is drawn as part of a gap instead of as a point. */
const hasValues = ({ status = "OK" }) => ["OK", "PARTIAL"].includes(status);

const median = (numbers) => numbers.toSorted((a, b) => a - b)[(numbers.length - 1) >> 1] ?? 0;

/**
 * `samples` are oldest first, and there is at least one. An outage is `{ start, end }`, either of which may be
 * null, and a restart is a time. Unless `period` is zoomed, the timeline starts with the first thing to show.
 */
export function timeline(samples, period, { outages = [], restarts = [] } = {}) {
  const times = samples.map((sample) => Date.parse(sample.at));
  const to = Math.max(period.to, times.at(-1));
  const first = Math.min(times[0], to - SHORTEST_MS, ...outages.map((it) => it.start ?? Infinity));
  const from = period.isZoomed ? period.from : Math.max(period.from, first);

  // An outage without a start or an end reaches as far as the nearest values.
  const answered = times.filter((time, n) => hasValues(samples[n]));
  const bands = outages
    .map(({ start, end }) => [
      Math.max(from, start ?? answered.findLast((time) => time < (end ?? to)) ?? from),
      Math.min(to, end ?? answered.find((time) => time > (start ?? to)) ?? to),
    ])
    .filter(([start, end]) => start < end);

  const steps = times.slice(1).map((time, n) => time - times[n]);
  const usualStep = (n) => Math.max(median(steps.slice(Math.max(0, n - NEIGHBOURS), n)), median(steps.slice(n + 1, n + 1 + NEIGHBOURS)));
  const [points, gaps] = [[], []];
  /** Looks at the interval that ends at `time`, after sample `n`. Returns whether a line must break there. */
  function breaks(n, time) {
    const start = points.at(-1)?.time ?? times[0];
    const isGap = !hasValues(samples[n]) || time - start > GAP_STEPS * (usualStep(n) || Infinity);
    if (isGap) gaps.push([start, time]);
    return isGap || bands.some(([down, up]) => down < time && up > start);
  }
  samples.forEach((sample, n) => {
    if (hasValues(sample)) points.push({ time: times[n], sample, followsGap: n > 0 && breaks(n - 1, times[n]) });
  });
  breaks(samples.length - 1, to);
  return { from, to, points, gaps, outages: bands, restarts: restarts.filter((time) => time >= from && time <= to) };
}
