// The search results. If a device matches exactly, or there is only one match, its page opens instead.

import { links } from "../links.js";
import { THRESHOLDS } from "../measures.js";
import { LISTED, deviceTable } from "../parts/devices.js";
import { DISCOVERY, HEALTH, cmtsTable, nodeTable } from "../parts/health.js";
import { card, heading, message, note, trailTo } from "../parts/layout.js";

const MOST = 50;
const QUERY = `query ($text: String!) {
  search(text: $text, first: ${MOST}) {
    exact { id }
    devices { ${LISTED} }
    nodes { name group ${HEALTH} }
    groups { name ${HEALTH} ${DISCOVERY} }
  }
  ${THRESHOLDS}
}`;

export async function searchPage({ options: { q: text = "" }, ask }) {
  if ([...text].length < 2) return message("Search", "Type at least two characters.");
  const { search: { exact, devices, nodes, groups }, thresholds } = await ask(QUERY, { text });
  if (exact) return { redirect: links.device(exact.id) };
  const found = [
    ...devices.map((it) => links.device(it.id)),
    ...nodes.map((it) => links.node(it.group, it.name)),
    ...groups.map((it) => links.cmts(it.name)),
  ];
  if (found.length === 1) return { redirect: found[0] };

  const title = `Search for “${text}”`;
  if (!found.length) return message(title, "No device, address, node or CMTS matches.");
  const section = (name, rows, list) =>
    rows.length > 0 && card(name, rows.length === MOST && note(`The first ${MOST}. Type more to narrow it.`), list(rows));
  const body = [
    heading(trailTo(), title),
    section("CMTSes", groups, (rows) => cmtsTable(rows, thresholds)),
    section("Nodes", nodes, (rows) => nodeTable(rows, thresholds)),
    section("Devices", devices, deviceTable),
  ];
  return { title, body };
}
