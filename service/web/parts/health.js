// Shows the health of a set of devices: the whole fleet, one CMTS or one node.

import { now } from "../api.js";
import { bar, legend } from "../charts/bar.js";
import { h } from "../dom.js";
import { duration, fixed, percent } from "../format.js";
import { links } from "../links.js";
import { SNR, reading } from "../measures.js";
import { cmtsLink, nodeLink } from "./devices.js";
import { badge, tile } from "./layout.js";
import { known, missing, table } from "./table.js";

export const HEALTH = "health { devices offline stale unpolled impaired lowestSnr }";
export const DISCOVERY = "discovery { completedAt error }";

/** The kinds of trouble. A device has at most one. `filter` selects such devices in the device list. */
const TROUBLES = [
  { field: "impaired", title: "Impaired", means: "past a threshold", tone: "bad", fill: "bad" },
  { field: "stale", title: "Stale", means: "not fresh", tone: "warn", fill: "warn", filter: { show: "stale" } },
  { field: "offline", title: "Offline", means: "at the CMTS", fill: "off", filter: { show: "OFFLINE" } },
];

export const share = (part, whole) => (whole ? percent(part, whole) : missing());

/** `scope` is a `{ cmts, node }`. The device lists that the tiles link to are limited to it. */
export function troubleTiles(health, scope) {
  return TROUBLES.map(({ field, title, means, tone, filter }) => tile({
    label: title,
    value: fixed(health[field]),
    detail: [share(health[field], health.devices), ` ${means}`, field === "stale" && health.unpolled > 0 ? `; ${fixed(health.unpolled)} not being polled` : ""],
    tone: health[field] > 0 && tone,
    href: filter && links.devices({ ...scope, ...filter }),
  }));
}

export const troubleLegend = () => legend(TROUBLES.map((it) => [it.fill, it.title]));

function healthColumns(thresholds) {
  const trouble = ({ health }) => {
    const parts = TROUBLES.map(({ field, fill }) => ({ label: field, count: health[field], fill }));
    return h("div.share", h("span", share(parts.reduce((sum, it) => sum + it.count, 0), health.devices)), bar(parts, health.devices));
  };
  const count = (number) => h("span", { class: number === 0 && "quiet" }, fixed(number));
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

export const ago = (time) => `${duration((now() - Date.parse(time)) / 1000)} ago`;

export const lastWalk = ({ completedAt }) => (completedAt ? ago(completedAt) : "never");
