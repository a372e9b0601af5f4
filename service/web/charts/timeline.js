// Finds the gaps and restarts in a device's history.

/**
 * An interval counts as a gap if it is longer than this many times the median interval between samples. It is
 * above 2, because thinning the samples can double an interval.
 */
const GAP_STEPS = 2.5;

/** A failed poll's sample only repeats older values, so it is drawn as part of a gap instead of as a point. */
const hasValues = (sample) => ["OK", "PARTIAL"].includes(sample.status);

/** `samples` are oldest first, and there is at least one. The timeline reaches from the first to `now`. */
export function timeline(samples, now) {
  const times = samples.map((sample) => Date.parse(sample.at));
  const steps = times.slice(1).map((time, n) => time - times[n]).sort((a, b) => a - b);
  const longest = GAP_STEPS * (steps[(steps.length - 1) >> 1] ?? Infinity);
  const to = Math.max(now, times.at(-1));
  const [points, gaps, restarts] = [[], [], []];

  let hasFailed = false;
  const endsGap = (time) => {
    const start = points.at(-1)?.time ?? times[0];
    const isGap = hasFailed || time - start > longest;
    if (isGap) gaps.push([start, time]);
    return isGap;
  };
  samples.forEach((sample, n) => {
    if (hasValues(sample)) {
      const [time, before] = [times[n], points.at(-1)];
      const boot = sample.uptimeSeconds === null ? null : time - 1000 * sample.uptimeSeconds;
      if (before && boot > before.time) restarts.push(boot);
      points.push({ time, sample, followsGap: endsGap(time) });
    }
    hasFailed = !hasValues(sample);
  });
  endsGap(to);
  return { from: Math.min(times[0], to - 10_000), to, points, gaps, restarts };
}
