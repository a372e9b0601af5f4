// Shows changes of state, traps and informs, and formats SNMP values for both events and devices.

import { h } from "../dom.js";
import { clock, day } from "../format.js";
import { cmtsLink, deviceLink } from "./devices.js";
import { table } from "./table.js";

export const VALUE = "oid name index type text number unit label";
export const EVENT = `at deviceId cmts sender version inform authenticated oid name values { ${VALUE} }`;
export const CHANGE = "at kind device { id }";

const CHANGE_KINDS = {
  OFFLINE: { title: "Went offline", tone: "bad" },
  ONLINE: { title: "Came online", tone: "good" },
  SILENT: { title: "Stopped answering", tone: "bad" },
  ANSWERING: { title: "Answered again", tone: "good" },
  RESTART: { title: "Restarted", tone: "warn" },
};

export const valueName = ({ name, index, oid }) => (name ? [name, index].filter(Boolean).join(".") : oid);

/** Formats a value. A counter is shown from its text, because a Counter64 does not fit a JavaScript number. */
export function valueText({ label, number, unit, text, type }) {
  if (label || !unit || number === null) return label ?? text ?? type;
  return `${type.startsWith("Counter") ? text : number} ${unit}`;
}

export const when = (at) => h("time", { datetime: at }, h("span.quiet", day(at)), " ", clock(at));

/** Merges lists of changes and of traps. */
export const newestFirst = (...lists) => lists.flat().sort((a, b) => Date.parse(b.at) - Date.parse(a.at));

function source({ kind, device, cmts, deviceId, sender }) {
  if (kind) return device ? deviceLink(device.id) : h("span.quiet", "No longer in the fleet");
  if (cmts) return [cmtsLink(cmts), h("div.note", "CMTS")];
  return deviceId ? deviceLink(deviceId) : [sender, h("div.note", "not in the fleet")];
}

function what({ kind, name, oid, values }) {
  if (kind) return h("strong", { class: CHANGE_KINDS[kind].tone }, CHANGE_KINDS[kind].title);
  return [h("strong", name ?? oid), values.map((value) => h("div.note", `${valueName(value)} = `, h("bdi", valueText(value))))];
}

/** A table of changes and traps. Only a change has a `kind`. */
export function eventTable(events, { withDevice, whenEmpty = "No changes of state, traps or informs." }) {
  const hasTraps = events.some((it) => !it.kind);
  const sentAs = (it) => `v${it.version} ${it.inform ? "inform" : "trap"}${it.authenticated ? ", authenticated" : ""}`;
  return table([
    ["Time", (it) => when(it.at), "when"],
    withDevice && ["Device", source],
    ["Event", what, "prose"],
    hasTraps && ["Sender", (it) => it.sender ?? "", "optional"],
    hasTraps && ["Sent as", (it) => (it.kind ? "" : sentAs(it)), "optional"],
  ], events, whenEmpty);
}
