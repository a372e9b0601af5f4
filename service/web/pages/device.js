// One device. For a modem, that is its levels, its channels and their history.

import { CHANNELS, cmtsCard, downstreamCard, upstreamCard } from "../device/channels.js";
import { historyCard } from "../device/history.js";
import { SUMMARY, factsCard, levelTiles, remarks } from "../device/summary.js";
import { valuesCard } from "../device/values.js";
import { h } from "../dom.js";
import { links } from "../links.js";
import { THRESHOLDS } from "../measures.js";
import { badges } from "../parts/devices.js";
import { EVENT, eventTable } from "../parts/events.js";
import { card, heading, link, message, trailTo } from "../parts/layout.js";

const QUERY = `query ($id: ID!) {
  device(id: $id) { ${SUMMARY} ${CHANNELS} events(first: 5) { nodes { ${EVENT} } } }
  ${THRESHOLDS}
}`;

export async function devicePage({ names: [id = ""], options, ask }) {
  const { device, thresholds } = await ask(QUERY, { id });
  if (!device) return message("No such device", `The inventory has no “${id}”.`);
  const isModem = device.downstream.length + device.upstream.length > 0;
  const [history, values] = await Promise.all([
    isModem && historyCard(device, options, thresholds, ask),
    valuesCard(device, { isOpen: options.values === "all" || !isModem, canClose: isModem }, ask),
  ]);
  const body = [
    heading(trailTo(device.group, device.node), h("code", device.id), badges(device)),
    h("div.remarks", remarks(device)),
    isModem && levelTiles(device, thresholds),
    factsCard(device),
    device.downstream.length > 0 && downstreamCard(device.downstream, thresholds),
    device.upstream.length > 0 && upstreamCard(device.upstream, thresholds),
    device.cmtsView?.upstream.length > 0 && cmtsCard(device.cmtsView, thresholds),
    history,
    card("Events", link(links.events({ device: device.id }), "All its events"), eventTable(device.events.nodes, { withDevice: false })),
    values,
  ];
  return { title: device.id, body };
}
