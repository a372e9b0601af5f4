// The traps and informs of the fleet or of one device, newest first.

import { h } from "../dom.js";
import { links } from "../links.js";
import { deviceLink } from "../parts/devices.js";
import { EVENT, eventTable } from "../parts/events.js";
import { choices, heading, message, pager, trailTo } from "../parts/layout.js";

const EVENTS = `events(trap: $trap, first: 50, after: $after) { nodes { ${EVENT} } pageInfo { hasNextPage endCursor } }`;
const FLEET_QUERY = `query ($trap: String, $after: String) { ${EVENTS} }`;
const DEVICE_QUERY = `query ($id: ID!, $trap: String, $after: String) { device(id: $id) { ${EVENTS} } }`;

const TRAPS = [null, "coldStart", "warmStart", "linkDown", "linkUp", "authenticationFailure"];

export async function eventsPage({ options: { device: id, trap = null, after }, ask }) {
  const source = id ? (await ask(DEVICE_QUERY, { id, trap, after })).device : await ask(FLEET_QUERY, { trap, after });
  if (!source) return message("No such device", `The inventory has no “${id}”.`);
  const { nodes, pageInfo } = source.events;
  const body = [
    heading(id ? [trailTo(), deviceLink(id)] : null, "Events"),
    choices("Kind", TRAPS.map((it) => [it, it ?? "All"]), trap, (it) => links.here({ trap: it, after: null })),
    h("section.card", eventTable(nodes, { withDevice: !id }), pager(pageInfo, after)),
  ];
  return { title: "Events", body };
}
