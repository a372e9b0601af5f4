// Shows traps and informs, and formats SNMP values for both events and devices.

import { h } from "../dom.js";
import { clock, day } from "../format.js";
import { deviceLink } from "./devices.js";
import { table } from "./table.js";

export const VALUE = "oid name index type text number unit label";
export const EVENT = `at deviceId sender version inform authenticated oid name values { ${VALUE} }`;

export const valueName = ({ name, index, oid }) => (name ? [name, index].filter(Boolean).join(".") : oid);

/** Formats a value. A counter is shown from its text, because a Counter64 does not fit a JavaScript number. */
export function valueText({ label, number, unit, text, type }) {
  if (label || !unit || number === null) return label ?? text ?? type;
  return `${type.startsWith("Counter") ? text : number} ${unit}`;
}

export function eventTable(events, { withDevice }) {
  const source = (it) => (it.deviceId ? deviceLink(it.deviceId) : [it.sender, h("div.note", "not in the fleet")]);
  const values = (it) => it.values.map((value) => h("div.note", `${valueName(value)} = `, h("bdi", valueText(value))));
  return table([
    ["Received", (it) => h("time", { datetime: it.at }, h("span.quiet", day(it.at)), " ", clock(it.at)), "when"],
    withDevice && ["Device", source],
    ["Event", (it) => [h("strong", it.name ?? it.oid), values(it)], "prose"],
    ["Sender", (it) => it.sender, "optional"],
    ["Sent as", (it) => `v${it.version} ${it.inform ? "inform" : "trap"}${it.authenticated ? ", authenticated" : ""}`, "optional"],
  ], events, "No traps or informs.");
}
