// Numbers and times as text.

const formats = new Map();

/** Formats a number with a typographic minus sign, and never as "-0.0". */
export function fixed(number, digits = 0) {
  if (!formats.has(digits)) {
    const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
    formats.set(digits, new Intl.NumberFormat("en-US", options));
  }
  return formats.get(digits).format(number).replace("-", "−");
}

/** Formats a rate, which can span many powers of ten. A small rate is never rounded to 0. */
export function rate(number) {
  if (number === 0 || number >= 10) return fixed(number);
  return number < 0.01 ? "<0.01" : fixed(number, number < 1 ? 2 : 1);
}

/** Formats a small ratio, such as that of uncorrectable codewords, in the customary notation: 2.5e−4. */
export const ratio = (number) => (number === 0 ? "0" : number.toExponential(1).replace("-", "−"));

/** Formats a percentage. It is never rounded to 0% or 100%, so that one modem in a million still shows. */
export function percent(part, whole) {
  if (part === 0) return "0%";
  if (part === whole) return "100%";
  const share = (100 * part) / whole;
  if (share < 0.1) return "<0.1%";
  return share > 99.9 ? ">99.9%" : `${fixed(share, 1)}%`;
}

export const counted = (count, one, many = `${one}s`) => `${fixed(count)} ${count === 1 ? one : many}`;

export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [days, hours, minutes] = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60].map(Math.floor);
  if (days) return `${days} d ${hours} h`;
  if (hours) return `${hours} h ${minutes} min`;
  return minutes ? `${minutes} min` : `${whole} s`;
}

const two = (number) => String(number).padStart(2, "0");

/** Times are in the browser's zone. */
export function clock(time, { seconds = true } = {}) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), ...(seconds ? [date.getSeconds()] : [])].map(two).join(":");
}

export function day(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

export const moment = (time) => `${day(time)} ${clock(time)}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
