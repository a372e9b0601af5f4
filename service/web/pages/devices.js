// Lists the inventory, optionally filtered by state, last poll, CMTS or node.

import { h } from "../dom.js";
import { fixed } from "../format.js";
import { FIRST_PAGE, links } from "../links.js";
import { LISTED, STATES, STATUSES, deviceTable } from "../parts/devices.js";
import { choices, heading, menu, note, pager, trailTo } from "../parts/layout.js";

const ROWS = 50;

const query = (condition) => `query (
  $cmts: String, $tags: [TagInput!], $status: Status, $stale: Boolean, $first: Int, $after: String, $last: Int, $before: String
) {
  devices(
    group: $cmts, tags: $tags, condition: ${condition}, status: $status, stale: $stale,
    first: $first, after: $after, last: $last, before: $before
  ) {
    totalCount offset
    nodes { ${LISTED} }
    pageInfo { hasNextPage startCursor endCursor }
  }
}`;

const STATE_CHOICES = [{ id: null, title: "All" }, ...STATES];
const POLL_CHOICES = [
  { id: null, title: "Any" },
  { id: "fresh", title: "Fresh", filter: { stale: false } },
  { id: "stale", title: "Stale or offline", filter: { stale: true } },
  ...STATUSES.map(({ id, title }) => ({ id, title, filter: { status: id } })),
];

const chosen = (list, id) => list.find((it) => it.id === id) ?? list[0];
const pairs = (list) => list.map((it) => [it.id, it.title]);

export async function devicesPage({ options, ask }) {
  const { cmts, node, after, before } = options;
  const [state, poll] = [chosen(STATE_CHOICES, options.state), chosen(POLL_CHOICES, options.show)];
  const page = before ? { last: ROWS, before } : { first: ROWS, after };
  const tags = node ? [{ name: "node", value: node }] : null;
  const { devices } = await ask(query(state.id?.toUpperCase() ?? null), { cmts, tags, ...poll.filter, ...page });
  const { totalCount, offset, nodes, pageInfo } = devices;

  const title = node || cmts ? `Devices on ${node || cmts}` : "Devices";
  const whenEmpty = cmts || node || state.id || poll.id ? "No device matches these filters." : "The inventory is empty.";
  const body = [
    heading(cmts || node ? trailTo(cmts, node) : null, title),
    h("div.actions.filters",
      choices("State", pairs(STATE_CHOICES), state.id, (id) => links.here({ ...FIRST_PAGE, state: id })),
      menu("Last poll", pairs(POLL_CHOICES), poll.id, (id) => links.here({ ...FIRST_PAGE, show: id }))),
    h("section.card",
      deviceTable(nodes, totalCount > 0 ? "This page of the list is empty now." : whenEmpty),
      h("footer",
        note(nodes.length > 0 && `${fixed(offset + 1)} to ${fixed(offset + nodes.length)} of ${fixed(totalCount)}`),
        pager({
          previous: offset > 0 && { before: pageInfo.startCursor },
          next: nodes.length > 0 && pageInfo.hasNextPage && { after: pageInfo.endCursor },
        }))),
  ];
  return { title, body };
}
