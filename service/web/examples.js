// The query page's examples.

const example = (id, title, query) => ({ id, title, query: query.trim() });

export const EXAMPLES = [
  example("modem", "A modem’s channels", `
query ($id: ID!) {
  device(id: $id) {
    status stale ageSeconds
    vendor model firmware
    downstream { channelId kind frequency power snr }
    upstream { channelId kind frequency power }
    cmtsView { state upstream { name power snr } }
  }
}`),
  example("worst", "A node’s worst modems", `
query ($cmts: String, $node: String) {
  worst(by: LOWEST_SNR, group: $cmts, node: $node, first: 20) {
    unit
    entries { value pastThreshold device { id model } }
  }
}`),
  example("object", "Rank by any object", `
query ($cmts: String) {
  worst(object: "sysUpTime", extreme: LOWEST, group: $cmts, first: 5) {
    unit
    entries { value device { id node } }
  }
}`),
  example("nodes", "Nodes in trouble", `
{
  nodes(first: 10) {
    name group
    health { devices offlineShare impairedShare lowestSnr }
  }
}`),
  example("worsened", "Worse than yesterday", `
{
  worsened(first: 10) {
    node group
    before { offline spread(measure: LOWEST_SNR) { median } }
    latest { offline spread(measure: LOWEST_SNR) { median } }
  }
}`),
  example("flapping", "Flapping modems", `
{
  flapping(first: 5) {
    outages
    device { id node nextPollAt waitReason changes(first: 5) { at kind } }
  }
}`),
  example("trend", "A node’s history", `
query ($cmts: String, $node: String) {
  nodes(group: $cmts, name: $node, first: 1) {
    history(points: 14) {
      at devices offline stale
      spread(measure: CMTS_LOWEST_SNR) { low median high }
    }
  }
}`),
  example("models", "Models and firmware", `
{
  models { vendor model firmware devices impairedShare }
}`),
  example("history", "A channel’s history", `
query ($id: ID!, $ifIndex: Int) {
  device(id: $id) {
    history(last: 10) {
      at status
      downstream(ifIndex: $ifIndex) { power snr uncorrectableRate }
    }
  }
}`),
  example("offline", "Offline modems", `
{
  devices(status: OFFLINE, first: 20) {
    nodes { id group node cmtsView { state since } }
    pageInfo { hasNextPage endCursor }
  }
}`),
  example("events", "Recent events", `
{
  events(first: 10) {
    nodes { at deviceId name oid values { name text } }
  }
}`),
  example("values", "SNMP values", `
query ($id: ID!) {
  device(id: $id) {
    values(oids: ["system"]) { oid name type text }
  }
}`),
  example("schema", "Schema", `
{
  __type(name: "Query") {
    fields { name description args { name } }
  }
}`),
];

const SUBJECT = "id group node downstream { ifIndex }";

/** Finds a device to use in the examples: the fleet's worst modem, or else any device. */
export const SUBJECTS = `{
  worst(by: LOWEST_SNR, first: 1) { entries { device { ${SUBJECT} } } }
  devices(first: 1) { nodes { ${SUBJECT} } }
}`;

/** Returns an example's query and variables, ready to run. The variables come from the response to `SUBJECTS`. */
export function filledIn({ query }, { worst, devices }) {
  const { id = "", group: cmts, node, downstream } = worst?.entries[0]?.device ?? devices?.nodes[0] ?? {};
  const values = { id, cmts, node, ifIndex: downstream?.[0]?.ifIndex };
  const used = [...query.matchAll(/\$(\w+):/g)].map(([, name]) => [name, values[name] ?? null]);
  return { query, variables: used.length ? JSON.stringify(Object.fromEntries(used), null, 2) : "" };
}
