// A device's outages, worked out from the changes of its state.

import { h } from "../dom.js";
import { counted, duration } from "../format.js";
import { links } from "../links.js";
import { age } from "../parts/ages.js";
import { when } from "../parts/events.js";
import { badge, card, link, note } from "../parts/layout.js";
import { inWords, iso, periodChoices } from "../parts/periods.js";
import { known, table } from "../parts/table.js";

const MAX_CHANGES = 250;
const MAX_ROWS = 5;
/** A modem starts some time before a poll or a walk notices that it is down. */
const NOTICE_MS = 120_000;

/** The fields that `outagesOf` needs. The earlier changes show an outage that was under way at `$from`. */
export const CHANGES = `
  changes(from: $from, to: $to, first: ${MAX_CHANGES}) { at kind }
  earlier: changes(to: $from, first: 10) { at kind }`;

/** The ways of being down: the changes that begin and end each, and the device's status meanwhile. */
const CAUSES = [
  { begin: "OFFLINE", end: "ONLINE", status: "OFFLINE" },
  { begin: "SILENT", end: "ANSWERING", status: "TIMEOUT" },
];

/**
 * Returns the `outages` and `restarts` in a period, oldest first, and whether older ones are left out (`isCut`).
 * An outage is `{ start, end, wasOffline }`. It lasts while any cause does. Its `start` is null if the device
 * was first seen in it, and its `end` is null while it lasts.
 */
export function outagesOf({ status, changes, earlier }, period) {
  const isCut = changes.length === MAX_CHANGES;
  const all = [...changes, ...(isCut ? [] : earlier)].map(({ at, kind }) => ({ time: Date.parse(at), kind })).reverse();

  // The state in which a device is first seen is not a change. It shows only in what ends it, or by lasting until now.
  const causes = new Set(CAUSES.filter((cause) => {
    const first = all.find(({ kind }) => kind === cause.begin || kind === cause.end);
    return first ? first.kind === cause.end : status === cause.status && !period.isZoomed;
  }));
  const outages = causes.size ? [{ start: null, end: null, wasOffline: causes.has(CAUSES[0]) }] : [];
  for (const { time, kind } of all) {
    const [begun, ended] = [CAUSES.find((it) => it.begin === kind), CAUSES.find((it) => it.end === kind)];
    if (begun) {
      if (!causes.size) outages.push({ start: time, end: null, wasOffline: false });
      causes.add(begun);
      outages.at(-1).wasOffline ||= kind === "OFFLINE";
    } else if (causes.delete(ended) && !causes.size) {
      outages.at(-1).end = time;
    }
  }
  return {
    outages: outages.filter(({ end }) => end === null || end >= period.from),
    restarts: all.filter(({ time, kind }) => kind === "RESTART" && time >= period.from).map((it) => it.time),
    isCut,
  };
}

/** Whether an offline device was already offline when it was first seen. */
export const wasFirstSeenOffline = ({ changes, earlier }) => ![...changes, ...earlier].some((it) => it.kind === "OFFLINE");

/** Lists the outages, newest first. A restart that belongs to none of them is an outage between two polls. */
function rowsOf({ outages, restarts }) {
  const rows = outages.map((it) => ({ ...it, hasRestarted: false }));
  const brief = [];
  for (const time of restarts) {
    const outage = rows.find(({ start, end }) => time >= (start ?? 0) - NOTICE_MS && time <= (end ?? Infinity));
    if (outage) outage.hasRestarted = true;
    else brief.push({ start: time, end: time, isBrief: true });
  }
  return [...rows, ...brief].sort((a, b) => b.start - a.start);
}

export function outagesCard(device, period) {
  const found = outagesOf(device, period);
  const rows = rowsOf(found);
  const count = `${found.isCut ? "At least " : ""}${counted(rows.length, "outage")} in ${inWords(period)}.`;
  return card("Outages", h("div.actions", periodChoices(period)),
    rows.length === 0 ? h("p.quiet", `No outage was seen in ${inWords(period)}.`) : [
      table([
        ["Began", ({ start }) => (start === null ? h("span.quiet", "Unknown") : when(iso(start))), "when"],
        ["Ended", ({ end }) => (end === null ? badge("bad", "Still down") : when(iso(end))), "when"],
        ["Lasted", (it) => length(it, device), "prose"],
        ["Seen as", symptoms, "prose optional"],
      ], rows.slice(0, MAX_ROWS)),
      note(count, rows.length > MAX_ROWS && [" ", link(links.events({ device: device.id, kind: "changes" }), "All its changes")]),
    ]);
}

function length({ start, end, wasOffline, isBrief }, { cmtsView }) {
  if (isBrief) return "Between two polls";
  if (start !== null) return end === null ? age(iso(start)) : duration((end - start) / 1000);
  const seenAt = end === null && wasOffline && cmtsView?.online === false ? cmtsView.since : null;
  return known(seenAt, () => ["At least ", age(seenAt)]);
}

function symptoms({ wasOffline, hasRestarted, isBrief }) {
  if (isBrief) return "Restarted";
  return `${wasOffline ? "Offline at its CMTS" : "Not answering"}${hasRestarted ? ", and restarted" : ""}`;
}
