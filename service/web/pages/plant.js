// A CMTS or a fibre node: its health, its history and its worst modems.

import { h } from "../dom.js";
import { fixed, sentence } from "../format.js";
import { links } from "../links.js";
import { MEASURES, POWER, THRESHOLDS, allowed, measure, reading, spread } from "../measures.js";
import { deviceLink, make, nodeLink } from "../parts/devices.js";
import { DISCOVERY, HEALTH, lastWalk, nodeTable, troubleLegend, troubleTiles } from "../parts/health.js";
import { card, heading, link, longer, menu, message, note, notice, rowsWanted, tile, trailTo } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { FLAPPING, FLAPPING_VARIABLES, flappingCard, flappingWanted } from "../plant/flapping.js";
import { HISTORY, HISTORY_VARIABLES, historyCard, historyWanted } from "../plant/history.js";
import { WORSENED, worsenedCard } from "../plant/worsened.js";

const MODEMS = `
  worst(by: $by, group: $cmts, node: $node, first: $modems) {
    entries {
      value
      device { id group node vendor model levels { lowestSnr lowestPower highestPower highestTransmitPower uncorrectableRate } }
    }
  }
  ${FLAPPING}
  ${THRESHOLDS}`;
const VARIABLES = `$by: Measure!, $modems: Int!, ${FLAPPING_VARIABLES}, ${HISTORY_VARIABLES}`;

const CMTS_QUERY = `query (${VARIABLES}, $nodes: Int!, $worsened: Int!) {
  groups(name: $cmts, first: 1) { ${HEALTH} ${DISCOVERY} ${HISTORY} }
  nodes(group: $cmts, first: $nodes) { name group ${HEALTH} }
  ${WORSENED}
  ${MODEMS}
}`;

const NODE_QUERY = `query (${VARIABLES}) {
  nodes(group: $cmts, name: $node, first: 1) { ${HEALTH} ${HISTORY} }
  ${MODEMS}
}`;

export async function cmtsPage({ names: [cmts = ""], options, ask }) {
  const wanted = { cmts, nodes: rowsWanted(options.nodes, 10), worsened: rowsWanted(options.worsened, 5), ...sharedVariables(options) };
  const { groups: [group], nodes, worsened, worst, flapping, thresholds } = await ask(CMTS_QUERY, wanted);
  if (!group) return message("No such CMTS", `No device belongs to “${cmts}”.`);
  const { health, discovery, history } = group;
  const body = [
    heading(trailTo(), cmts, h("span.end", discovery && h("span.quiet", "Last complete walk: ", lastWalk(discovery)), modelsLink({ cmts }))),
    h("div.remarks", discovery?.error && notice("bad", "The last walk of its modem table failed.", sentence(discovery.error))),
    tiles(health, { cmts }),
    h("div.columns.level", worsenedCard(worsened, wanted.worsened, { withCmts: false }), flappingCard(flapping, options)),
    card("Nodes by trouble", troubleLegend(), nodeTable(nodes, thresholds, { withCmts: false }), longer("nodes", nodes, wanted.nodes)),
    historyCard(history, options, thresholds),
    worstCard(worst.entries, wanted, thresholds),
  ];
  return { title: cmts, body };
}

export async function nodePage({ names: [group, node = ""], options, ask }) {
  const cmts = group || null;
  const wanted = { cmts, node, ...sharedVariables(options) };
  const { nodes: [found], worst, flapping, thresholds } = await ask(NODE_QUERY, wanted);
  if (!found) return message("No such node", `No device is on “${node}”.`);
  const body = [
    heading(trailTo(cmts), node, h("span.end", modelsLink({ cmts, node }))),
    tiles(found.health, { cmts, node }),
    historyCard(found.history, options, thresholds),
    flappingCard(flapping, options, { withNode: false }),
    worstCard(worst.entries, wanted, thresholds),
  ];
  return { title: node, body };
}

function sharedVariables(options) {
  return { by: measure(options.by).id, modems: rowsWanted(options.modems, 20), ...flappingWanted(options), ...historyWanted(options) };
}

const modelsLink = (scope) => link(links.models(scope), "Models and firmware");

function tiles(health, scope) {
  const all = tile({ label: "Devices", value: fixed(health.devices), detail: "in the inventory", href: links.devices(scope) });
  return h("div.tiles", all, troubleTiles(health, scope));
}

function worstCard(entries, { by, modems, node }, thresholds) {
  const limits = allowed(measure(by).quantity, thresholds);
  const column = (id, cell, classes) => {
    const { title, quantity } = measure(id);
    return [[title, quantity.unit].filter(Boolean).join(", "), (it) => reading(quantity, cell(it), thresholds), classes];
  };
  const level = (id, field) => id !== by && column(id, ({ device }) => device.levels[field], "number optional");
  return card("Worst modems",
    menu("Rank by", MEASURES.map((it) => [it.id, it.title]), by, (id) => links.here({ by: id })),
    table([
      ["Modem", ({ device }) => deviceLink(device.id)],
      column(by, (it) => it.value, "number ranked"),
      level("LOWEST_SNR", "lowestSnr"),
      ["Power, dBmV", ({ device: { levels } }) => spread(POWER, levels.lowestPower, levels.highestPower, thresholds), "number optional"],
      level("HIGHEST_TRANSMIT_POWER", "highestTransmitPower"),
      level("UNCORRECTABLE_RATE", "uncorrectableRate"),
      !node && ["Node", ({ device }) => nodeLink(device.group, device.node), "optional after"],
      ["Model", ({ device }) => make(device), "optional prose after"],
    ], entries, "No fresh modem has this figure."),
    note("Stale and offline modems are left out.", limits && ` ${limits}.`),
    longer("modems", entries, modems));
}
