// The top of a device's page: its problems, its worst levels and its identity.

import { h } from "../dom.js";
import { duration, moment, sentence } from "../format.js";
import { CMTS_SNR, ERROR_RATIO, OFDMA_POWER, POWER, SNR, TRANSMIT_POWER, allowed, spread } from "../measures.js";
import { ago, due } from "../parts/ages.js";
import { notice, tile } from "../parts/layout.js";
import { known } from "../parts/table.js";
import { wasFirstSeenOffline } from "./outages.js";

export const SUMMARY = `
  id address group node macDomain tags { name value } profile paused status error stale attemptedAt collectedAt
  description vendor model firmware uptimeSeconds nextPollAt waitReason
  levels {
    lowestSnr lowestPower highestPower lowestTransmitPower highestTransmitPower lowestOfdmaPower highestOfdmaPower
    uncorrectableRatio pastThreshold
  }
  cmtsView { state online since stale }`;

/** Why a device is not polled at its usual interval, as a notice's lead and text. Being offline has its own notice. */
const WAITS = {
  PAUSED: ["Paused.", "An operator has paused its polling."],
  NO_WATCHER: ["Not being polled.", "No watcher is running for it."],
  HELD: ["Held.", "It may just have been polled, by an earlier watcher or under another id."],
  BACKED_OFF: ["Backed off.", "It has missed several polls in a row, so it is tried less often."],
};

export function remarks(device) {
  const { status, error, stale, attemptedAt, collectedAt, cmtsView, waitReason, nextPollAt } = device;
  const age = collectedAt ? ["The values below were read ", ago(collectedAt), `, at ${moment(collectedAt)}.`] : "It has never been read in full.";
  if (status === "OFFLINE") {
    const since = cmtsView?.online === false ? ` since ${wasFirstSeenOffline(device) ? "at least " : ""}${moment(cmtsView.since)}` : "";
    return notice("warn", `Offline${since}.`, ["Its CMTS says so, and it is not polled. ", age]);
  }
  // Discovery pauses a modem that has no usable address, and gives the reason in a tag.
  const notPolled = waitReason === "PAUSED" && device.tags.find((it) => it.name === "not_polled");
  const wait = notPolled ? ["Paused.", `Discovery excludes it from polling: ${notPolled.value}.`] : WAITS[waitReason];
  const next = nextPollAt && [" Its next poll is due ", due(nextPollAt), "."];
  const outcome = status === "PARTIAL" ? " was cut short." : " failed.";
  return [
    error && notice("bad", ["Its last poll", attemptedAt && [", ", ago(attemptedAt), ","], outcome], sentence(error)),
    stale && notice("warn", status === "PENDING" ? "Not yet polled." : "Stale.", [age, !wait && next]),
    wait && notice("warn", wait[0], [wait[1], next]),
  ];
}

export function levelTiles({ levels, stale, cmtsView }, thresholds) {
  const level = (label, quantity, low, high = low, isStale = stale) => tile({
    label: [label, quantity.unit].filter(Boolean).join(", "),
    value: spread(quantity, low, high, thresholds),
    detail: isStale && low !== null ? "Stale" : allowed(quantity, thresholds),
    tone: isStale && "stale",
  });
  const heard = cmtsView?.upstream.map((it) => it.snr).filter((it) => it !== null) ?? [];
  const lowestHeard = heard.length ? Math.min(...heard) : null;
  const hasOnlyOfdma = levels.lowestTransmitPower === null && levels.lowestOfdmaPower !== null;
  return h("div.tiles",
    level("Lowest SNR", SNR, levels.lowestSnr),
    level("Power", POWER, levels.lowestPower, levels.highestPower),
    hasOnlyOfdma
      ? level("OFDMA transmit", OFDMA_POWER, levels.lowestOfdmaPower, levels.highestOfdmaPower)
      : level("Transmit", TRANSMIT_POWER, levels.lowestTransmitPower, levels.highestTransmitPower),
    cmtsView && level("SNR at CMTS", CMTS_SNR, lowestHeard, lowestHeard, cmtsView.stale),
    level("Codewords lost", ERROR_RATIO, levels.uncorrectableRatio));
}

/** `initialRanging` becomes "initial ranging". */
const spaced = (name) => name.replace(/(?<=[a-z0-9])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`);

export function factsCard(device) {
  const fact = (name, value, classes) => h("div", { class: classes }, h("dt", name), h("dd", known(value)));
  const read = (name, value, classes) => fact(name, value, [classes, device.stale && "stale"]);
  return h("dl.card.facts",
    fact("Address", device.address),
    read("Vendor", device.vendor),
    read("Model", device.model),
    read("Firmware", device.firmware),
    read("Up for", known(device.uptimeSeconds, duration)),
    fact("Read", known(device.collectedAt, ago)),
    fact("Next poll", known(device.nextPollAt, due)),
    device.cmtsView && fact("State at CMTS", spaced(device.cmtsView.state), device.cmtsView.online && device.cmtsView.stale && "stale"),
    device.macDomain !== null && fact("MAC domain", device.macDomain),
    fact("Profile", device.profile),
    device.tags.filter(({ name }) => !["node", "mac_domain"].includes(name)).map(({ name, value }) => fact(name, value)),
    read("sysDescr", device.description, "whole description"));
}
