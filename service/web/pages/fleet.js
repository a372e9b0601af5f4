// The home page: how fresh the fleet's data is, and which parts of the fleet have problems.

import { bar, legend } from "../charts/bar.js";
import { h } from "../dom.js";
import { counted, duration, fixed } from "../format.js";
import { links } from "../links.js";
import { THRESHOLDS } from "../measures.js";
import { STATUSES } from "../parts/devices.js";
import { CHANGE, EVENT, eventTable, newestFirst } from "../parts/events.js";
import { DISCOVERY, HEALTH, cmtsTable, nodeTable, share, troubleLegend, troubleTiles } from "../parts/health.js";
import { card, heading, link, longer, note, rowsWanted, tile } from "../parts/layout.js";
import { FLAPPING, FLAPPING_VARIABLES, flappingCard, flappingWanted } from "../plant/flapping.js";
import { WORSENED, worsenedCard } from "../plant/worsened.js";

const EVENTS = 5;

const QUERY = `query ($nodes: Int!, $cmtses: Int!, $worsened: Int!, ${FLAPPING_VARIABLES}) {
  fleet {
    devices fresh maxAgeSeconds ${HEALTH}
    ${STATUSES.map(({ id }) => `${id}: withStatus(status: ${id})`).join(" ")}
  }
  nodes(first: $nodes) { name group ${HEALTH} }
  groups(first: $cmtses) { name ${HEALTH} ${DISCOVERY} }
  events(first: ${EVENTS}) { nodes { ${EVENT} } }
  changes(first: ${EVENTS}) { nodes { ${CHANGE} } }
  ${WORSENED}
  ${FLAPPING}
  ${THRESHOLDS}
}`;

export async function fleetPage({ options, ask }) {
  const wanted = { nodes: rowsWanted(options.nodes, 10), cmtses: rowsWanted(options.cmtses, 10), worsened: rowsWanted(options.worsened, 5) };
  const { fleet, nodes, groups, events, changes, worsened, flapping, thresholds } =
    await ask(QUERY, { ...wanted, ...flappingWanted(options) });
  const latest = newestFirst(changes.nodes, events.nodes).slice(0, EVENTS);
  const statuses = STATUSES.map((it) => ({ ...it, label: it.title, count: fleet[it.id] })).filter((it) => it.count);
  const body = [
    heading(null, "Fleet"),
    h("div.tiles",
      tile({ label: "Devices", value: fixed(fleet.devices), detail: "in the inventory", href: links.devices() }),
      tile({
        label: "Fresh",
        value: share(fleet.fresh, fleet.devices),
        detail: `${fixed(fleet.fresh)} read within ${duration(fleet.maxAgeSeconds)}`,
        href: links.devices({ show: "fresh" }),
      }),
      troubleTiles(fleet.health)),
    h("div.columns.level", worsenedCard(worsened, wanted.worsened), flappingCard(flapping, options)),
    card("Last poll",
      legend(statuses.map((it) => [it.fill, link(links.devices({ show: it.id }), `${it.title} ${fixed(it.count)}`)])),
      bar(statuses, fleet.devices),
      fleet.PENDING > 0 && note(`${counted(fleet.PENDING, "device is", "devices are")} new or just back online, and may count as stale until polled.`)),
    card("Nodes by trouble", troubleLegend(), nodeTable(nodes, thresholds), longer("nodes", nodes, wanted.nodes)),
    card("CMTSes by trouble", null, cmtsTable(groups, thresholds), longer("cmtses", groups, wanted.cmtses)),
    card("Recent events", link(links.events(), "All events"), eventTable(latest, { withDevice: true })),
  ];
  return { title: "Fleet", body };
}
