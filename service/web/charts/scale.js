// Axes. Every position is a percentage, so a chart fits any width and its text keeps its size.

import { clock, day, fixed, ratio } from "../format.js";

export const pc = (position) => `${position.toFixed(3)}%`;

/** A vertical scale with round ticks that covers all these values. Its top is at 0%. */
export function valueScale(numbers) {
  let [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  if (low === high) high += 1;
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  const at = (number) => (100 * (last - number / step)) / (last - first);
  function label(number) {
    if (digits > 3) return ratio(number).replace(".0", "");
    return step >= 1000 && number !== 0 ? `${fixed(number / 1000)}k` : fixed(number, digits);
  }
  const ticks = Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
  return { at, ticks: ticks.map((number) => ({ at: at(number), label: label(number) })) };
}

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const STEPS = [
  5, 15, 30, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
  DAY, 2 * DAY, 4 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 90 * DAY,
];

/** A horizontal scale between two times, with ticks on round local times. */
export function timeScale(from, to) {
  const step = 1000 * (STEPS.find((it) => (to - from) / (1000 * it) <= 5) ?? Math.ceil((to - from) / 5000));
  const zone = new Date(to).getTimezoneOffset() * MINUTE * 1000;
  const at = (time) => (100 * (time - from)) / (to - from);
  const hasYear = step > 30 * DAY * 1000;
  function label(time) {
    const isDate = step >= DAY * 1000 || (step >= HOUR * 1000 && new Date(time).getHours() === 0);
    return isDate ? day(time).slice(hasYear ? 0 : 5) : clock(time, { seconds: step < MINUTE * 1000 });
  }
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    ticks.push({ at: at(time), label: label(time), isCrowded: hasYear && ticks.length % 2 === 1 });
  }
  // A label at the very end would stick out of the chart.
  return { at, ticks: ticks.filter((tick) => tick.at < 97) };
}
