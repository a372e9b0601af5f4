// One device. For a modem, that is its levels, its channels and their history.

import { CHANNELS, cmtsCard, downstreamCard, upstreamCard } from "../device/channels.js";
import { historyCard } from "../device/history.js";
import { CHANGES, outagesCard } from "../device/outages.js";
import { SUMMARY, factsCard, levelTiles, remarks } from "../device/summary.js";
import { valuesCard } from "../device/values.js";
import { h } from "../dom.js";
import { links } from "../links.js";
import { THRESHOLDS } from "../measures.js";
import { badges } from "../parts/devices.js";
import { EVENT, eventTable, newestFirst } from "../parts/events.js";
import { card, heading, link, message, trailTo } from "../parts/layout.js";
import { bounds, recent, zoomed } from "../parts/periods.js";

const RANGES = ["1h", "6h", "24h", "7d"];
const EVENTS = 5;

const QUERY = `query ($id: ID!, $from: DateTime, $to: DateTime) {
  device(id: $id) { ${SUMMARY} ${CHANNELS} ${CHANGES} events(first: ${EVENTS}) { nodes { ${EVENT} } } }
  ${THRESHOLDS}
}`;

export async function devicePage({ names: [id = ""], options, ask }) {
  const period = recent(RANGES, options.range, "24h");
  const { device, thresholds } = await ask(QUERY, { id, ...bounds(period) });
  if (!device) return message("No such device", `The inventory has no “${id}”.`);
  const isModem = device.downstream.length + device.upstream.length > 0;
  const [history, values] = await Promise.all([
    isModem && historyCard(device, zoomed(period, options), options, thresholds, ask),
    valuesCard(device, { isOpen: options.values === "all" || !isModem, canClose: isModem }, ask),
  ]);
  const events = newestFirst(device.changes, device.earlier, device.events.nodes).slice(0, EVENTS);
  const body = [
    heading(trailTo(device.group, device.node), h("code", device.id), badges(device)),
    h("div.remarks", remarks(device)),
    isModem && levelTiles(device, thresholds),
    factsCard(device),
    outagesCard(device, period, options),
    device.downstream.length > 0 && downstreamCard(device.downstream, thresholds),
    device.upstream.length > 0 && upstreamCard(device.upstream, thresholds),
    device.cmtsView?.upstream.length > 0 && cmtsCard(device.cmtsView, thresholds),
    history,
    card("Events", link(links.events({ device: device.id }), "All its events"), eventTable(events, { withDevice: false })),
    values,
  ];
  return { title: device.id, body, readAt: device.stale ? null : Date.parse(device.collectedAt) };
}
