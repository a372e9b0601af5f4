// Ranks the modems of the fleet, a CMTS or a node by their outages.

import { fixed } from "../format.js";
import { BADGED, badges, deviceLink, nodeLink } from "../parts/devices.js";
import { card, longer, rowsWanted } from "../parts/layout.js";
import { inWords, iso, periodChoices, recent } from "../parts/periods.js";
import { table } from "../parts/table.js";

const RANGES = ["1h", "6h", "24h", "7d"];

export const FLAPPING_VARIABLES = "$cmts: String, $node: String, $droppedFrom: DateTime, $flapping: Int";
export const FLAPPING = `flapping(group: $cmts, node: $node, from: $droppedFrom, first: $flapping) {
  outages device { id group node ${BADGED} }
}`;

const periodOf = (options) => recent(RANGES, options.period, "24h");

/** The variables of `FLAPPING` that the URL's options set. */
export const flappingWanted = (options) => ({ droppedFrom: iso(periodOf(options).from), flapping: rowsWanted(options.flapping, 5) });

export function flappingCard(entries, options, { withNode = true } = {}) {
  const period = periodOf(options);
  // The modem's page opens on the same period, so that it shows the outages that are counted here.
  const modem = ({ device }) => deviceLink(device.id, { range: options.period && period.range });
  return card("Flapping modems", periodChoices(period, (it) => ({ period: it })),
    table([
      ["Modem", modem],
      ["Outages", (it) => fixed(it.outages), "number ranked"],
      ["Now", (it) => badges(it.device), "after prose"],
      withNode && ["Node", ({ device }) => nodeLink(device.group, device.node), "optional"],
    ], entries, `No modem has dropped in ${inWords(period)}.`),
    longer("flapping", entries, flappingWanted(options).flapping));
}
