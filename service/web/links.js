// The console's URLs. The part after `#` determines everything that a page shows, so any view can be shared.
//
//   Path                Options
//   #/                  nodes, cmtses, worsened, flapping: how many rows to show; period: that of `flapping`
//   #/cmts/NAME         by, plot: a Measure of the API; nodes, modems, worsened, flapping, period: as above;
//                       range: 24h, 7d, 30d, 90d or 400d; from, to: the times to zoom in on
//   #/node/CMTS/NAME    as for a CMTS
//   #/device/ID         range: 1h, 6h, 24h or 7d; from, to; channel: down-IFINDEX or up-IFINDEX; values=all;
//                       outages: how many rows to show
//   #/devices           cmts, node; state: healthy, impaired, stale or offline; show: fresh, stale, or a Status
//                       of the API
//   #/events            device; kind: changes or traps; trap: a name or an OID
//   #/models            cmts, node; models: how many rows to show
//   #/search            q: part of an id, a MAC, an address or a name
//   #/query             example, or query and variables

/** The options that hold a place in a long list. They are null on its first page. */
export const FIRST_PAGE = { after: null, before: null, changesAfter: null, until: null };

/** The place in a long list that these options hold, as text. It is empty on the first page. */
export const listPosition = (options) => Object.keys(FIRST_PAGE).flatMap((it) => (options[it] ? `${it}=${options[it]}` : [])).join();

function link(path, options = {}) {
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== undefined);
  const hash = `#/${path.map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
  // Colons are left unescaped: they are legal in a fragment, and make a MAC or a time easier to read.
  return hash.replaceAll("%3A", ":");
}

export const links = {
  fleet: () => link([]),
  cmts: (name) => link(["cmts", name]),
  node: (cmts, name) => link(["node", cmts ?? "", name]),
  device: (id, options) => link(["device", id], options),
  devices: (filter) => link(["devices"], filter),
  events: (filter) => link(["events"], filter),
  models: (scope) => link(["models"], scope),
  search: (q) => link(["search"], { q }),
  query: (request) => link(["query"], request),
  /** A link to the current page with some options changed. A null value removes the option. */
  here(changes) {
    const { page, names, options } = route();
    return link(page ? [page, ...names] : [], { ...options, ...changes });
  },
};

/** `#/node/a/b?by=c` is `{ page: "node", names: ["a", "b"], options: { by: "c" } }`. */
export function route() {
  const [, path, options] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [page, ...names] = path.split("/").map(decode);
  return { page, names, options: Object.fromEntries(new URLSearchParams(options)) };
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
