// Shows the health of a set of devices: the whole fleet, one CMTS or one node.

import { bar, legend } from "../charts/bar.js";
import { h } from "../dom.js";
import { fixed, percent } from "../format.js";
import { links } from "../links.js";
import { SNR, reading } from "../measures.js";
import { ago } from "./ages.js";
import { cmtsLink, nodeLink } from "./devices.js";
import { badge, tile } from "./layout.js";
import { known, missing, table } from "./table.js";

export const HEALTH = "health { devices offline stale unpolled impaired lowestSnr }";
export const DISCOVERY = "discovery { completedAt error }";

/** The kinds of trouble. A device has at most one. Each `field` is also a state in the device list. */
const TROUBLES = [
  { field: "impaired", title: "Impaired", means: "past a threshold", tone: "bad", fill: "bad" },
  { field: "stale", title: "Stale", means: "neither fresh nor offline", tone: "warn", fill: "warn" },
  { field: "offline", title: "Offline", means: "at the CMTS", fill: "off" },
];

export const share = (part, whole) => (whole ? percent(part, whole) : missing());

/** `scope` is a `{ cmts, node }`. The device lists that the tiles link to are limited to it. */
export function troubleTiles(health, scope) {
  return TROUBLES.map(({ field, title, means, tone }) => tile({
    label: title,
    value: fixed(health[field]),
    detail: [share(health[field], health.devices), ` ${means}`, field === "stale" && health.unpolled > 0 ? `; ${fixed(health.unpolled)} not being polled` : ""],
    tone: health[field] > 0 && tone,
    href: links.devices({ ...scope, state: field }),
  }));
}

export const troubleLegend = () => legend(TROUBLES.map((it) => [it.fill, it.title]));

/** A table's cell with the share of `whole` that `parts` make up, as a percentage and as a bar. */
export function shareBar(parts, whole) {
  return h("div.share", h("span", share(parts.reduce((sum, it) => sum + it.count, 0), whole)), bar(parts, whole));
}

export const count = (number) => h("span", { class: number === 0 && "quiet" }, fixed(number));

function healthColumns(thresholds) {
  const trouble = ({ health }) => shareBar(TROUBLES.map(({ field, fill }) => ({ label: field, count: health[field], fill })), health.devices);
  return [
    ["In trouble", trouble, "wide"],
    ["Devices", (it) => fixed(it.health.devices), "number optional"],
    ...TROUBLES.map(({ field, title }) => [title, (it) => count(it.health[field]), "number optional"]),
    ["Lowest SNR, dB", (it) => reading(SNR, it.health.lowestSnr, thresholds), "number"],
  ];
}

export function nodeTable(nodes, thresholds, { withCmts = true } = {}) {
  return table([
    ["Node", (it) => nodeLink(it.group, it.name), "name"],
    withCmts && ["CMTS", (it) => cmtsLink(it.group), "optional"],
    ...healthColumns(thresholds),
  ], nodes, "No device has a fibre node.");
}

export function cmtsTable(groups, thresholds) {
  return table([
    ["CMTS", (it) => [cmtsLink(it.name), it.discovery?.error && [" ", badge("bad", "Walk failed")]], "name"],
    ["Last walk", (it) => known(it.discovery, lastWalk), "optional"],
    ...healthColumns(thresholds),
  ], groups, "No device belongs to a CMTS or another group.");
}

export const lastWalk = ({ completedAt }) => (completedAt ? ago(completedAt) : "never");
