// A device's name and state, and lists of devices.

import { h } from "../dom.js";
import { duration } from "../format.js";
import { links } from "../links.js";
import { badge, link } from "./layout.js";
import { known, table } from "./table.js";

/** The statuses that a poll can end with, in the order in which the fleet page's bar shows them. */
export const STATUSES = [
  { id: "OK", title: "OK", tone: "good", fill: "good" },
  { id: "PARTIAL", title: "Partial", tone: "warn", fill: "warn" },
  { id: "TIMEOUT", title: "Timeout", tone: "bad", fill: "bad" },
  { id: "MALFORMED", title: "Malformed", tone: "bad", fill: "bad" },
  { id: "ERROR", title: "Error", tone: "bad", fill: "bad" },
  { id: "OFFLINE", title: "Offline", tone: "quiet", fill: "off" },
  { id: "PENDING", title: "Not yet polled", tone: "quiet", fill: "quiet" },
];

export const deviceLink = (id) => link(links.device(id), h("code", id));

export const cmtsLink = (name) => known(name, () => link(links.cmts(name), name));

export const nodeLink = (cmts, name) => known(name, () => link(links.node(cmts, name), name));

/** Shows a device's state. A stale or impaired device is never green, even if its last poll succeeded. */
export function badges({ status, stale, paused, levels }) {
  const isImpaired = !stale && status !== "OFFLINE" && levels.pastThreshold.length > 0;
  const { title, tone } = STATUSES.find((it) => it.id === status) ?? { title: status, tone: "quiet" };
  const isExplained = ["OFFLINE", "PENDING"].includes(status);
  return h("span",
    !(status === "OK" && (stale || isImpaired)) && badge(tone, title),
    isImpaired && badge("bad", "Impaired"),
    stale && !isExplained && badge("warn", "Stale"),
    paused && badge("quiet", "Paused"));
}

export const make = ({ vendor, model }) => [vendor, model].filter(Boolean).join(" ") || null;

export const LISTED = "id address group node vendor model status stale paused ageSeconds error levels { pastThreshold }";

/** A table of devices. Each must have been queried with the fields in `LISTED`. */
export function deviceTable(devices, whenEmpty) {
  return table([
    ["Device", (it) => deviceLink(it.id)],
    ["Status", badges],
    ["Age", (it) => known(it.ageSeconds, duration), "number"],
    ["Address", (it) => it.address, "optional after"],
    ["CMTS", (it) => cmtsLink(it.group), "optional"],
    ["Node", (it) => nodeLink(it.group, it.node), "optional"],
    ["Model", make, "optional prose"],
    devices.some((it) => it.error) && ["Last error", (it) => it.error ?? "", "optional prose"],
  ], devices, whenEmpty);
}
