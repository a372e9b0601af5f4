// Counts the devices of the fleet, a CMTS or a node by vendor, model and firmware, to follow a roll-out.

import { h } from "../dom.js";
import { fixed } from "../format.js";
import { make } from "../parts/devices.js";
import { count, share, shareBar } from "../parts/health.js";
import { heading, longer, note, rowsWanted, trailTo } from "../parts/layout.js";
import { table } from "../parts/table.js";

const QUERY = `query ($cmts: String, $node: String) {
  models(group: $cmts, node: $node) { vendor model firmware devices offline stale impaired }
}`;

export async function modelsPage({ options: { cmts, node, models: rows }, ask }) {
  const { models } = await ask(QUERY, { cmts, node });
  // The versions of one model stand together, so that they can be compared.
  const byModel = Map.groupBy(models, make);
  const ofModel = (it) => byModel.get(make(it)).reduce((sum, { devices }) => sum + devices, 0);
  const wanted = rowsWanted(rows, 100);
  const listed = [...byModel.values()].flat().slice(0, wanted);
  const title = node || cmts ? `Models on ${node || cmts}` : "Models";
  const body = [
    heading(cmts || node ? trailTo(cmts, node) : null, title),
    h("section.card",
      table([
        ["Model", (it) => make(it) ?? h("span.quiet", "Unknown"), "prose short"],
        ["Firmware", (it) => it.firmware, "prose short"],
        ["Devices", (it) => fixed(it.devices), "number"],
        ["Of this model", (it) => make(it) && share(it.devices, ofModel(it)), "number optional"],
        ["Impaired", (it) => shareBar([{ label: "impaired", count: it.impaired, fill: "bad" }], it.devices), "wide after"],
        ["Stale", (it) => count(it.stale), "number optional"],
        ["Offline", (it) => count(it.offline), "number optional"],
      ], listed, "There are no devices here."),
      byModel.has(null) && note("An unknown device has never been read, or does not describe itself as a DOCSIS modem does."),
      longer("models", listed, wanted)),
  ];
  return { title, body };
}
