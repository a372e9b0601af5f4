// The history of a modem's worst levels, or of one of its channels.

import { now } from "../api.js";
import { legend } from "../charts/bar.js";
import { lineChart } from "../charts/lines.js";
import { timeline } from "../charts/timeline.js";
import { h } from "../dom.js";
import { counted, moment } from "../format.js";
import { links } from "../links.js";
import { ERROR_RATE, OFDMA_POWER, POWER, SNR, TRANSMIT_POWER, transmitPowerOf } from "../measures.js";
import { card, choices, empty, menu, note } from "../parts/layout.js";
import { channelName } from "./channels.js";

const HOURS = new Map([["1h", 1], ["6h", 6], ["24h", 24], ["7d", 168]]);

/** About as many samples as a chart has room for. The server spreads them evenly over the period. */
const MAX_SAMPLES = 300;

export async function historyCard(device, options, thresholds, ask) {
  const range = HOURS.has(options.range) ? options.range : "24h";
  const subjects = [wholeModem(device), ...device.downstream.map(downstream), ...device.upstream.map(upstream)];
  const subject = subjects.find((it) => it.id === options.channel) ?? subjects[0];
  const query = `query ($id: ID!, $from: DateTime) {
    device(id: $id) { history(from: $from, points: ${MAX_SAMPLES}) { at status uptimeSeconds ${subject.fields} } }
  }`;
  const from = new Date(now() - HOURS.get(range) * 3600_000).toISOString();
  const samples = (await ask(query, { id: device.id, from })).device?.history ?? [];

  const controls = h("div.actions",
    menu("Channel", subjects.map((it) => [it.id, it.title]), subject.id, (id) => links.here({ channel: id })),
    choices("Period", [...HOURS.keys()].map((it) => [it, it]), range, (it) => links.here({ range: it })));
  if (!samples.length) return card("History", controls, empty("There are no samples in this period."));

  const isThinned = samples.length === MAX_SAMPLES;
  const times = timeline(samples, now());
  return card("History", controls,
    h("div.charts.pairs", subject.charts.map(([title, quantity, ...series]) => lineChart(title, quantity, series, times, thresholds))),
    h("footer",
      legend([["gap", "No values"], ["warn", "Restart"]]),
      note(`${counted(samples.length, "sample")} since ${moment(samples[0].at)}`, isThinned && ". A shorter period has more detail.")));
}

// The functions below each return a subject: the whole modem, or one channel. A subject has the `fields` to
// query for each sample, and its `charts` as `[title, quantity, ...series]`.

function wholeModem({ upstream }) {
  // After a partial poll the levels mix new values with old ones, so they are not plotted.
  const level = (name) => (sample) => (sample.status === "OK" ? sample.levels[name] : null);
  const hasOnlyOfdma = upstream.length > 0 && upstream.every((it) => it.kind === "OFDMA");
  const [quantity, transmit] = hasOnlyOfdma ? [OFDMA_POWER, "OfdmaPower"] : [TRANSMIT_POWER, "TransmitPower"];
  return {
    id: "all",
    title: "All",
    fields: `levels { lowestSnr lowestPower highestPower lowest${transmit} highest${transmit} uncorrectableRate }`,
    charts: [
      ["Downstream power, range", POWER, level("lowestPower"), level("highestPower")],
      ["Lowest SNR", SNR, level("lowestSnr")],
      ["Transmit power, range", quantity, level(`lowest${transmit}`), level(`highest${transmit}`)],
      ["Uncorrectable codewords", ERROR_RATE, level("uncorrectableRate")],
    ],
  };
}

const fresh = (name) => ({ channel: [channel] }) => (channel?.stale === false ? channel[name] : null);

function downstream(channel) {
  return {
    id: `down-${channel.ifIndex}`,
    title: `Down: ${channelName(channel)}`,
    fields: `channel: downstream(ifIndex: ${channel.ifIndex}) { stale power snr correctedRate uncorrectableRate }`,
    charts: [
      ["Power", POWER, fresh("power")],
      ["SNR", SNR, fresh("snr")],
      ["Corrected codewords", ERROR_RATE, fresh("correctedRate")],
      ["Uncorrectable codewords", ERROR_RATE, fresh("uncorrectableRate")],
    ],
  };
}

function upstream(channel) {
  return {
    id: `up-${channel.ifIndex}`,
    title: `Up: ${channelName(channel)}`,
    fields: `channel: upstream(ifIndex: ${channel.ifIndex}) { stale power }`,
    charts: [["Transmit power", transmitPowerOf(channel), fresh("power")]],
  };
}
