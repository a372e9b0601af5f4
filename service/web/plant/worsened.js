// The nodes that have worsened most since the same hour yesterday.

import { h } from "../dom.js";
import { fixed } from "../format.js";
import { cmtsLink, nodeLink } from "../parts/devices.js";
import { card, longer, note } from "../parts/layout.js";
import { table } from "../parts/table.js";

const SAMPLE = `devices offline stale unpolled
  snr: spread(measure: LOWEST_SNR) { median } cmtsSnr: spread(measure: CMTS_LOWEST_SNR) { median }`;

/** Its query must declare `$cmts` and `$worsened`. */
export const WORSENED = `worsened(group: $cmts, first: $worsened) { node group before { ${SAMPLE} } latest { ${SAMPLE} } }`;

/** The changes for which the server lists a node: in dB, and in percentage points. */
const [SNR_CHANGE, DOWN_CHANGE] = [-1, 5];

const percentDown = ({ devices, offline, stale, unpolled }) => (devices ? (100 * (offline + stale - unpolled)) / devices : null);

/** A column that shows how a sample's number has changed, highlighted if that is as bad as `notable`. */
function column(title, read, notable) {
  function cell({ before, latest }) {
    const [old, present] = [read(before) ?? null, read(latest) ?? null];
    if (old === null || present === null) return null;
    // Rounding both first keeps the change equal to the difference of the numbers below it.
    const change = (Math.round(10 * present) - Math.round(10 * old)) / 10;
    return [
      h("span", { class: change / notable >= 1 ? "past" : "quiet" }, change > 0 && "+", fixed(change, 1)),
      h("div.note", `${fixed(old, 1)} to ${fixed(present, 1)}`),
    ];
  }
  return [title, cell, "number"];
}

export function worsenedCard(nodes, wanted, { withCmts = true } = {}) {
  return card("Worse than yesterday", note("Against the same hour"),
    table([
      ["Node", (it) => nodeLink(it.group, it.node), "name"],
      withCmts && ["CMTS", (it) => cmtsLink(it.group), "optional"],
      column("Median SNR, dB", (it) => it.snr?.median, SNR_CHANGE),
      column("At CMTS, dB", (it) => it.cmtsSnr?.median, SNR_CHANGE),
      column("Down, %", percentDown, DOWN_CHANGE),
    ], nodes, "No node with a day of history has worsened."),
    longer("worsened", nodes, wanted));
}
