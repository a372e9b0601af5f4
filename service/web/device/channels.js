// A modem's channels, as charts and as tables.

import { channelChart } from "../charts/channels.js";
import { h } from "../dom.js";
import { counted, fixed } from "../format.js";
import { CMTS_SNR, ERROR_RATE, ERROR_RATIO, POWER, RECEIVED_POWER, SNR, reading, transmitPowerOf } from "../measures.js";
import { ago } from "../parts/ages.js";
import { badge, card, note } from "../parts/layout.js";
import { known, table } from "../parts/table.js";

const CHANNEL = "ifIndex channelId kind frequency width power stale";
const CODEWORDS = "uncorrectable correctedRate uncorrectableRate uncorrectableRatio";
export const CHANNELS = `
  downstream { ${CHANNEL} modulation snr ${CODEWORDS} }
  upstream { ${CHANNEL} t3Timeouts t4Timeouts }
  cmtsView { collectedAt stale upstream { ifIndex channelId name kind power snr ${CODEWORDS} } }`;

const kindOf = (channel) => channel.kind.replace("_", "-");
const megahertz = (hertz, digits = 1) => fixed(hertz / 1e6, digits);

/**
 * A channel's name, such as "Channel 3, SC-QAM, 579.0 MHz". Without a channel id, the ifIndex is shown and
 * labelled as an ifIndex.
 */
export function channelName(channel) {
  const { name, channelId = null, ifIndex, frequency } = channel;
  const id = name ?? (channelId === null ? `ifIndex ${ifIndex}` : `Channel ${channelId}`);
  return [id, kindOf(channel), frequency && `${megahertz(frequency)} MHz`].filter(Boolean).join(", ");
}

function chart(title, channels, field, quantityOf, thresholds) {
  const columns = channels.map((it) => ({
    label: labelOf(it),
    isBroad: it.kind !== "SC_QAM",
    name: channelName(it),
    quantity: quantityOf(it),
    value: it[field],
    stale: it.stale,
  }));
  return channelChart(title, columns, thresholds);
}

/** The label under a chart's column. Channels that the CMTS reports have no frequency to use for it. */
function labelOf({ kind, frequency, channelId, ifIndex }) {
  if (kind !== "SC_QAM") return kind;
  if (frequency) return megahertz(frequency, 0);
  return channelId === null ? `#${ifIndex}` : `Ch ${channelId}`;
}

function channelCard(title, channels, remark, charts, columns) {
  const kinds = Map.groupBy(channels, kindOf);
  const kindCounts = [...kinds].map(([kind, some]) => `${some.length} ${kind}`).join(" and ");
  const list = table(columns, channels);
  return card(title,
    note(channels.some((it) => it.stale) && [badge("warn", "Stale"), " "], `${kindCounts}, `, remark),
    // If there is only one chart, the table fits beside it.
    h("div.charts", charts, charts.length === 1 && list),
    charts.length > 1 && h("details", h("summary", `Table of ${counted(channels.length, "channel")}`), list));
}

const IDENTITY = [
  ["Channel", (it) => it.channelId],
  ["Kind", kindOf, "optional"],
  ["MHz", (it) => known(it.frequency, megahertz), "number"],
  ["Width, MHz", (it) => known(it.width, megahertz), "number optional"],
];

function codewordColumns(thresholds) {
  return [
    ["Corrected, /s", (it) => reading(ERROR_RATE, it.correctedRate, thresholds), "number optional"],
    ["Uncorrectable, /s", (it) => reading(ERROR_RATE, it.uncorrectableRate, thresholds), "number optional"],
    ["Uncorrectable, total", (it) => known(it.uncorrectable, fixed), "number optional"],
    ["Share lost", (it) => reading(ERROR_RATIO, it.uncorrectableRatio, thresholds), "number"],
  ];
}

export function downstreamCard(channels, thresholds) {
  return channelCard("Downstream", channels, "by frequency in MHz", [
    chart("Power", channels, "power", () => POWER, thresholds),
    chart("SNR", channels, "snr", () => SNR, thresholds),
  ], [
    ...IDENTITY,
    ["Modulation", (it) => it.modulation, "optional after"],
    ["Power, dBmV", (it) => reading(POWER, it.power, thresholds), "number"],
    ["SNR, dB", (it) => reading(SNR, it.snr, thresholds), "number"],
    ...codewordColumns(thresholds),
  ]);
}

export function upstreamCard(channels, thresholds) {
  return channelCard("Upstream", channels, "by frequency in MHz", [
    chart("Transmit power", channels, "power", transmitPowerOf, thresholds),
  ], [
    ...IDENTITY,
    ["Power, dBmV", (it) => reading(transmitPowerOf(it), it.power, thresholds), "number"],
    ["T3 timeouts", (it) => known(it.t3Timeouts, fixed), "number"],
    ["T4 timeouts", (it) => known(it.t4Timeouts, fixed), "number"],
  ]);
}

export function cmtsCard({ upstream, stale, collectedAt }, thresholds) {
  const channels = upstream.map((channel) => ({ ...channel, stale }));
  return channelCard("Upstream at the CMTS", channels, ["read ", collectedAt ? ago(collectedAt) : "earlier"], [
    chart("Received power", channels, "power", () => RECEIVED_POWER, thresholds),
    chart("SNR", channels, "snr", () => CMTS_SNR, thresholds),
  ], [
    ["Channel", (it) => it.channelId],
    ["Interface", (it) => it.name ?? `ifIndex ${it.ifIndex}`, "optional"],
    ["Kind", kindOf, "optional"],
    ["Power, dBmV", (it) => reading(RECEIVED_POWER, it.power, thresholds), "number"],
    ["SNR, dB", (it) => reading(CMTS_SNR, it.snr, thresholds), "number"],
    ...codewordColumns(thresholds),
  ]);
}
