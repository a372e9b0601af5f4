// The changes of state, traps and informs of the fleet or of one device, newest first.

import { h } from "../dom.js";
import { FIRST_PAGE, links } from "../links.js";
import { deviceLink } from "../parts/devices.js";
import { CHANGE, EVENT, eventTable, newestFirst } from "../parts/events.js";
import { choices, heading, message, pager, trailTo } from "../parts/layout.js";
import { iso } from "../parts/periods.js";

const ROWS = 50;

const VARIABLES = `$withTraps: Boolean!, $trap: String, $after: String, $trapsTo: DateTime,
  $withChanges: Boolean!, $changesTo: DateTime`;
const PAGE_INFO = "pageInfo { hasNextPage endCursor }";
const TRAPS = `events(trap: $trap, to: $trapsTo, first: ${ROWS}, after: $after) @include(if: $withTraps) {
  nodes { ${EVENT} } ${PAGE_INFO}
}`;
const FLEET_QUERY = `query (${VARIABLES}, $changesAfter: String) {
  ${TRAPS}
  changes(to: $changesTo, first: ${ROWS}, after: $changesAfter) @include(if: $withChanges) { nodes { ${CHANGE} } ${PAGE_INFO} }
}`;
const DEVICE_QUERY = `query (${VARIABLES}, $id: ID!) {
  device(id: $id) { id ${TRAPS} changes(to: $changesTo, first: ${ROWS}) @include(if: $withChanges) { at kind } }
}`;

const KINDS = [
  { title: "All", kind: null, trap: null },
  { title: "Changes of state", kind: "changes", trap: null },
  { title: "Traps", kind: "traps", trap: null },
  ...["coldStart", "warmStart", "linkDown", "linkUp", "authenticationFailure"].map((trap) => ({ title: trap, kind: null, trap })),
];

export async function eventsPage({ options: { device: id, kind, trap = null, after, changesAfter, until }, ask }) {
  const variables = {
    withTraps: Boolean(trap) || kind !== "changes", trap, after, trapsTo: after ? null : until,
    withChanges: !trap && kind !== "traps", changesTo: changesAfter ? null : until,
  };
  const source = id ? (await ask(DEVICE_QUERY, { ...variables, id })).device : await ask(FLEET_QUERY, { ...variables, changesAfter });
  if (!source) return message("No such device", `The inventory has no “${id}”.`);
  // A device's changes are a plain list, which has no cursor.
  const changes = id && source.changes ? { nodes: source.changes, pageInfo: { hasNextPage: source.changes.length === ROWS } } : source.changes;
  const { rows, next } = mergedPage({ after: source.events, changesAfter: changes });

  const chosen = KINDS.find((it) => (trap ? it.trap === trap : it.kind === kind)) ?? (trap ? null : KINDS[0]);
  const whenEmpty = chosen === KINDS[0] ? undefined : "No event matches this filter.";
  const body = [
    heading(id ? [trailTo(), deviceLink(id)] : null, "Events"),
    choices("Kind", KINDS.map((it) => [it, it.title]), chosen, (it) => links.here({ ...FIRST_PAGE, kind: it.kind, trap: it.trap })),
    h("section.card", eventTable(rows, { withDevice: !id, whenEmpty }), pager({ next })),
  ];
  return { title: "Events", body };
}

/**
 * Merges a page of traps and a page of changes, which `pages` has under the names of their cursors' options.
 * The result stops at the last row of the list that has more and ends latest, since that list's next rows may be
 * newer than the rest of the other. The next page continues that list from its cursor, because thousands of
 * changes can share one time, and the other list from the time `until`.
 */
function mergedPage(pages) {
  const given = Object.entries(pages).filter(([, page]) => page);
  const endOf = ({ nodes, pageInfo }) => (pageInfo.hasNextPage && nodes.length ? Date.parse(nodes.at(-1).at) : -Infinity);
  const end = Math.max(...given.map(([, page]) => endOf(page)));
  if (end === -Infinity) return { rows: newestFirst(...given.map(([, page]) => page.nodes)), next: null };
  const rowsOf = ([, page]) => page.nodes.filter((it) => endOf(page) === end || Date.parse(it.at) >= end);
  const cursors = given.filter(([, page]) => endOf(page) === end).map(([option, page]) => [option, page.pageInfo.endCursor]);
  return { rows: newestFirst(...given.map(rowsOf)), next: { ...Object.fromEntries(cursors), until: iso(end - 1) } };
}
