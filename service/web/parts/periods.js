// The period that a plot or a list covers, and the links that choose it.

import { now } from "../api.js";
import { links } from "../links.js";
import { choices, link } from "./layout.js";

const UNIT_MS = { h: 3600_000, d: 86400_000 };
const UNZOOMED = { from: null, to: null };

/** The last so many hours or days. `given` comes from the URL, and must be one of `ranges`, such as `24h` or `7d`. */
export function recent(ranges, given, usual) {
  const [range, to] = [ranges.includes(given) ? given : usual, now()];
  return { ranges, range, from: to - Number.parseInt(range) * UNIT_MS[range.at(-1)], to, isZoomed: false };
}

/** The times that the URL zooms in on, or else `period`. */
export function zoomed(period, options) {
  const [from, to] = [options.from, options.to].map(Date.parse);
  return from < to ? { ...period, from, to, isZoomed: true } : period;
}

export const iso = (time) => new Date(time).toISOString();

/** A period as a query's `$from` and `$to`. Unless it is zoomed it has no end, since the server's clock may be ahead. */
export const bounds = ({ from, to, isZoomed }) => ({ from: iso(from), to: isZoomed ? iso(to) : null });

export const zoomLink = (from, to) => links.here({ from: iso(from), to: iso(to) });

export const zoomOutLink = () => links.here(UNZOOMED);

/** "the last 24 hours" */
export function inWords({ range }) {
  const [count, unit] = [Number.parseInt(range), range.endsWith("h") ? "hour" : "day"];
  return count === 1 ? `the last ${unit}` : `the last ${count} ${unit}s`;
}

/** Links to each of a period's ranges. `optionsFor` gives the URL's options for one. */
export function periodChoices({ ranges, range, isZoomed }, optionsFor = (it) => ({ range: it, ...UNZOOMED })) {
  return [
    choices("Period", ranges.map((it) => [it, it]), !isZoomed && range, (it) => links.here(optionsFor(it))),
    isZoomed && link(zoomOutLink(), "Zoom out"),
  ];
}
