// The console's URLs. The part after `#` determines everything that a page shows, so any view can be shared.
//
//   Path                Options
//   #/                  nodes, cmtses: how many rows to show
//   #/cmts/NAME         by: a Measure of the API; nodes, modems: how many rows to show
//   #/node/CMTS/NAME    by, modems: as for a CMTS
//   #/device/ID         range: 1h, 6h, 24h or 7d; channel: down-IFINDEX or up-IFINDEX; values=all
//   #/devices           cmts, node; show: stale, or a Status of the API; after: a paging cursor
//   #/events            device; trap: a name or an OID; after: a paging cursor
//   #/search            q: part of an id, a MAC, an address or a name
//   #/query             example, or query and variables

function link(path, options = {}) {
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== undefined);
  // Colons are left unescaped: they are legal in a fragment, and make a MAC easier to read.
  const parts = path.map((part) => encodeURIComponent(part).replaceAll("%3A", ":"));
  return `#/${parts.join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export const links = {
  fleet: () => link([]),
  cmts: (name) => link(["cmts", name]),
  node: (cmts, name) => link(["node", cmts ?? "", name]),
  device: (id) => link(["device", id]),
  devices: (filter) => link(["devices"], filter),
  events: (filter) => link(["events"], filter),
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
