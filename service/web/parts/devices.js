// A device's name and state, and lists of devices.

import { h } from "../dom.js";
import { links } from "../links.js";
import { age } from "./ages.js";
import { badge, link } from "./layout.js";
import { known, table } from "./table.js";

/** The statuses that a poll can end with, in the order in which the fleet page's bar shows them. */
export const STATUSES = [
  { id: "OK", title: "Answered", tone: "good", fill: "good" },
  { id: "PARTIAL", title: "Partial", tone: "warn", fill: "warn" },
  { id: "TIMEOUT", title: "Timeout", tone: "bad", fill: "bad" },
  { id: "MALFORMED", title: "Malformed", tone: "bad", fill: "bad" },
  { id: "ERROR", title: "Error", tone: "bad", fill: "bad" },
  { id: "OFFLINE", title: "Offline", tone: "quiet", fill: "off" },
  { id: "PENDING", title: "Awaiting a poll", tone: "quiet", fill: "quiet" },
];

/** The values of the API's `Condition`, in lower case. Every device is in exactly one of these states. */
export const STATES = [
  { id: "healthy", title: "Healthy", tone: "good" },
  { id: "impaired", title: "Impaired", tone: "bad" },
  { id: "stale", title: "Stale", tone: "warn" },
  { id: "offline", title: "Offline", tone: "quiet" },
];

export const deviceLink = (id, options) => link(links.device(id, options), h("code", id));

export const cmtsLink = (name) => known(name, () => link(links.cmts(name), name));

export const nodeLink = (cmts, name) => known(name, () => link(links.node(cmts, name), name));

export const BADGED = "status stale paused levels { pastThreshold }";

function stateOf({ status, stale, levels }) {
  if (status === "OFFLINE") return "offline";
  if (stale) return "stale";
  return levels.pastThreshold.length > 0 ? "impaired" : "healthy";
}

/** Shows the state under which a device is counted and listed, and what is unusual about its polling. */
export function badges(device) {
  const state = STATES.find((it) => it.id === stateOf(device));
  const poll = !["OK", "OFFLINE"].includes(device.status) && STATUSES.find((it) => it.id === device.status);
  return h("span.badges", badge(state.tone, state.title), poll && badge(poll.tone, poll.title), device.paused && badge("quiet", "Paused"));
}

export const make = ({ vendor, model }) => [vendor, model].filter(Boolean).join(" ") || null;

export const LISTED = `id address group node vendor model collectedAt error ${BADGED}`;

/** A table of devices. Each must have been queried with the fields in `LISTED`. */
export function deviceTable(devices, whenEmpty) {
  return table([
    ["Device", (it) => deviceLink(it.id)],
    ["Status", badges],
    ["Age", (it) => known(it.collectedAt, age), "number"],
    ["Address", (it) => it.address, "optional after"],
    ["CMTS", (it) => cmtsLink(it.group), "optional"],
    ["Node", (it) => nodeLink(it.group, it.node), "optional"],
    ["Model", make, "optional prose"],
    devices.some((it) => it.error) && ["Last error", (it) => it.error ?? "", "optional prose"],
  ], devices, whenEmpty);
}
