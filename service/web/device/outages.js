// A device's outages, worked out from the changes of its state.

import { h } from "../dom.js";
import { counted, duration } from "../format.js";
import { age } from "../parts/ages.js";
import { when } from "../parts/events.js";
import { badge, card, longer, note, rowsWanted } from "../parts/layout.js";
import { inWords, iso, periodChoices } from "../parts/periods.js";
import { table } from "../parts/table.js";

const MAX_CHANGES = 250;
/** A restart up to this long before an outage belongs to it, since a poll or a walk notices an outage late. */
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
 * An outage is `{ start, end, wasOffline, isOngoing }`. It lasts while any cause does. The state in which a device
 * is first seen is not a change, so `start` is null if the device was first seen in the outage. `end` is null
 * while it lasts, or if the device left the inventory during it.
 */
export function outagesOf({ status, changes, earlier }, period) {
  const isCut = changes.length === MAX_CHANGES;
  const all = [...changes, ...(isCut ? [] : earlier)].map(({ at, kind }) => ({ time: Date.parse(at), kind })).reverse();

  // A cause from before the first change shows only in what ends it, or by lasting until now.
  const causes = new Set(CAUSES.filter((cause) => {
    const first = all.find(({ kind }) => kind === cause.begin || kind === cause.end);
    return first ? first.kind === cause.end : status === cause.status && !period.isZoomed;
  }));
  const outages = causes.size ? [{ start: null, end: null, wasOffline: causes.has(CAUSES[0]) }] : [];
  for (const { time, kind } of all) {
    const [begun, ended] = [CAUSES.find((it) => it.begin === kind), CAUSES.find((it) => it.end === kind)];
    if (begun) {
      // A cause that begins twice has no recorded end, so the earlier outage keeps a null `end`.
      if (causes.has(begun)) causes.clear();
      if (!causes.size) outages.push({ start: time, end: null, wasOffline: false });
      causes.add(begun);
      outages.at(-1).wasOffline ||= kind === "OFFLINE";
    } else if (causes.delete(ended) && !causes.size) {
      outages.at(-1).end = time;
    }
  }
  if (causes.size && (period.isZoomed || !["OK", "PARTIAL"].includes(status))) outages.at(-1).isOngoing = true;
  return {
    outages: outages.filter(({ start, end, isOngoing }) => isOngoing || (end ?? start) >= period.from),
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
    const outage = rows.find(({ start, end, isOngoing }) => time >= (start ?? 0) - NOTICE_MS && (isOngoing || time <= end));
    if (outage) outage.hasRestarted = true;
    else brief.push({ start: time, end: time, isBrief: true });
  }
  return [...rows, ...brief].sort((a, b) => b.start - a.start);
}

export function outagesCard(device, period, options) {
  const found = outagesOf(device, period);
  const [rows, wanted] = [rowsOf(found), rowsWanted(options.outages, 5)];
  const listed = rows.slice(0, wanted);
  const time = (it) => (it === null ? h("span.quiet", "Unknown") : when(iso(it)));
  return card("Outages", periodChoices(period),
    rows.length === 0 ? h("p.quiet", `No outage was seen in ${inWords(period)}.`) : [
      table([
        ["Began", (it) => time(it.start), "when"],
        ["Ended", (it) => (it.isOngoing ? badge("bad", "Still down") : time(it.end)), "when"],
        ["Lasted", (it) => howLong(it, device), "prose"],
        ["Seen as", symptoms, "prose optional"],
      ], listed),
      h("footer",
        note(found.isCut && "At least ", `${counted(rows.length, "outage")} in ${inWords(period)}.`),
        rows.length > wanted && longer("outages", listed, wanted)),
    ]);
}

function howLong({ start, end, wasOffline, isOngoing, isBrief }, { cmtsView }) {
  if (isBrief) return "Between two polls";
  if (!isOngoing) return start === null || end === null ? null : duration((end - start) / 1000);
  if (start !== null) return age(iso(start));
  return wasOffline && cmtsView?.online === false ? ["At least ", age(cmtsView.since)] : null;
}

function symptoms({ wasOffline, hasRestarted, isBrief }) {
  if (isBrief) return "Restarted";
  return `${wasOffline ? "Offline at its CMTS" : "Not answering"}${hasRestarted ? ", and restarted" : ""}`;
}
