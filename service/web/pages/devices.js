// Lists the inventory, optionally filtered by state, CMTS or node.

import { h } from "../dom.js";
import { links } from "../links.js";
import { LISTED, STATUSES, deviceTable } from "../parts/devices.js";
import { choices, heading, pager, trailTo } from "../parts/layout.js";

const QUERY = `query ($cmts: String, $tags: [TagInput!], $status: Status, $stale: Boolean, $after: String) {
  devices(group: $cmts, tags: $tags, status: $status, stale: $stale, first: 50, after: $after) {
    nodes { ${LISTED} }
    pageInfo { hasNextPage endCursor }
  }
}`;

const VIEWS = [
  { id: null, title: "All" },
  { id: "stale", title: "Stale or offline", filter: { stale: true } },
  ...STATUSES.map(({ id, title }) => ({ id, title, filter: { status: id } })),
];

export async function devicesPage({ options: { cmts, node, show, after }, ask }) {
  const view = VIEWS.find((it) => it.id === show) ?? VIEWS[0];
  const { devices } = await ask(QUERY, { cmts, tags: node ? [{ name: "node", value: node }] : null, after, ...view.filter });
  const title = node || cmts ? `Devices on ${node || cmts}` : "Devices";
  const body = [
    heading(cmts || node ? trailTo(cmts, node) : null, title),
    choices("State", VIEWS.map((it) => [it.id, it.title]), view.id, (id) => links.here({ show: id, after: null })),
    h("section.card", deviceTable(devices.nodes, "There is no such device."), pager(devices.pageInfo, after)),
  ];
  return { title, body };
}
