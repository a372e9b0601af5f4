// The quantities that a modem measures, with their names and formats. Their limits come from the server.

import { h } from "./dom.js";
import { fixed, rate, ratio } from "./format.js";
import { known } from "./parts/table.js";

const level = (unit, threshold) => ({ unit, threshold, text: (number) => fixed(number, 1) });

/**
 * The quantities. In each, `threshold` names a field of the API's `thresholds`, and `axis` has the numbers that a
 * plot always includes.
 */
export const SNR = level("dB", "downstreamSnr");
export const POWER = level("dBmV", "downstreamPower");
export const TRANSMIT_POWER = level("dBmV", "upstreamPower");
export const OFDMA_POWER = level("dBmV", "ofdmaPower");
export const RECEIVED_POWER = level("dBmV", "receivedPower");
export const CMTS_SNR = level("dB", "upstreamSnr");
export const ERROR_RATE = { unit: "/s", text: rate, axis: [0] };
export const ERROR_RATIO = { unit: "", text: ratio, threshold: "uncorrectableRatio", axis: [0] };
/** Its axis is long enough to have only whole numbers. */
export const DEVICE_COUNT = { unit: "", text: fixed, axis: [0, 4] };

export const transmitPowerOf = (channel) => (channel.kind === "OFDMA" ? OFDMA_POWER : TRANSMIT_POWER);

const LIMITED = [SNR, POWER, TRANSMIT_POWER, OFDMA_POWER, RECEIVED_POWER, CMTS_SNR, ERROR_RATIO];
export const THRESHOLDS = `thresholds { ${LIMITED.map((it) => `${it.threshold} { min max }`).join(" ")} }`;

/** The values of the API's `Measure` enum, by which modems can be ranked. */
export const MEASURES = [
  { id: "LOWEST_SNR", title: "Lowest SNR", quantity: SNR },
  { id: "UNCORRECTABLE_RATIO", title: "Share of codewords lost", quantity: ERROR_RATIO },
  { id: "UNCORRECTABLE_RATE", title: "Uncorrectables", quantity: ERROR_RATE },
  { id: "LOWEST_POWER", title: "Lowest power", quantity: POWER },
  { id: "HIGHEST_POWER", title: "Highest power", quantity: POWER },
  { id: "LOWEST_TRANSMIT_POWER", title: "Lowest transmit power", quantity: TRANSMIT_POWER },
  { id: "HIGHEST_TRANSMIT_POWER", title: "Highest transmit power", quantity: TRANSMIT_POWER },
  { id: "LOWEST_OFDMA_POWER", title: "Lowest OFDMA power", quantity: OFDMA_POWER },
  { id: "HIGHEST_OFDMA_POWER", title: "Highest OFDMA power", quantity: OFDMA_POWER },
  { id: "CMTS_LOWEST_SNR", title: "Lowest SNR at CMTS", quantity: CMTS_SNR },
  { id: "CMTS_UNCORRECTABLE_RATE", title: "Uncorrectables at CMTS", quantity: ERROR_RATE },
];

/** The measure with this id, or else the first. */
export const measure = (id) => MEASURES.find((it) => it.id === id) ?? MEASURES[0];

export const limitsOf = (quantity, thresholds) => thresholds[quantity.threshold] ?? { min: null, max: null };

/** Returns "low" or "high" if a number is outside its limits. The limits themselves are healthy. */
export function breach(number, { min, max }) {
  if (min !== null && number < min) return "low";
  return max !== null && number > max ? "high" : null;
}

export const withUnit = (quantity, number) => `${quantity.text(number)} ${quantity.unit}`.trim();

/** The limits in words, or null if there are none. */
export function allowed(quantity, thresholds) {
  const { min, max } = limitsOf(quantity, thresholds);
  const text = (limit) => quantity.text(limit).replace(/\.0\b/, "");
  if (min === null) return max === null ? null : `Allowed: up to ${text(max)}`;
  return max === null ? `Allowed: ${text(min)} or more` : `Allowed: ${text(min)} to ${text(max)}`;
}

/** Shows a number, highlighted if it is outside its limits, or a dash if there is none. */
export function reading(quantity, number, thresholds) {
  return known(number, () => {
    const side = breach(number, limitsOf(quantity, thresholds));
    const title = side && `Too ${side}. ${allowed(quantity, thresholds)}`;
    return h("span", { class: side && `past ${side}`, title }, quantity.text(number));
  });
}

/** The lowest and the highest of several readings. */
export function spread(quantity, low, high, thresholds) {
  const isOne = low === null || quantity.text(low) === quantity.text(high);
  return [reading(quantity, low, thresholds), !isOne && [h("span.to", " to "), reading(quantity, high, thresholds)]];
}
