// The history of a modem's worst levels, or of one of its channels.

import { lineChart, lineFooter } from "../charts/lines.js";
import { MAX_SAMPLES, timeline } from "../charts/timeline.js";
import { h } from "../dom.js";
import { links } from "../links.js";
import { ERROR_RATE, OFDMA_POWER, POWER, SNR, TRANSMIT_POWER, transmitPowerOf } from "../measures.js";
import { card, empty, menu, note } from "../parts/layout.js";
import { bounds, periodChoices } from "../parts/periods.js";
import { channelName } from "./channels.js";
import { CHANGES, outagesOf } from "./outages.js";

export async function historyCard(device, period, options, thresholds, ask) {
  const subjects = [wholeModem(device), ...device.downstream.map(downstream), ...device.upstream.map(upstream)];
  const subject = subjects.find((it) => it.id === options.channel) ?? subjects[0];
  const query = `query ($id: ID!, $from: DateTime, $to: DateTime) {
    device(id: $id) { status ${CHANGES} history(from: $from, to: $to, points: ${MAX_SAMPLES}) { at status ${subject.fields} } }
  }`;
  const { device: past } = await ask(query, { id: device.id, ...bounds(period) });

  const controls = h("div.actions",
    menu("Channel", subjects.map((it) => [it.id, it.title]), subject.id, (id) => links.here({ channel: id })),
    periodChoices(period));
  if (!past?.history.length) return card("History", controls, empty("There are no samples in this period."));

  const found = outagesOf(past, period);
  const times = timeline(past.history, period, found);
  const chart = ([title, quantity, ...readers]) => lineChart(title, quantity, readers.map((read) => ({ read })), times, thresholds);
  return card("History", controls,
    h("div.charts.pairs", subject.charts.map(chart)),
    found.isCut && note("Only the latest outages and restarts are marked. Zoom in to see earlier ones."),
    lineFooter([["outage", "Outage"], ["gap", "No values"], ["warn", "Restart"]], past.history));
}

// The functions below each return a subject: the whole modem, or one channel. A subject has the `fields` to
// query for each sample, and its `charts` as `[title, quantity, ...readers]`, with a reader for each line.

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
