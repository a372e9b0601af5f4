// Shows the page that the URL names, and keeps it up to date.

import { Failure, apiKey, ask, now } from "./api.js";
import { replace, update } from "./dom.js";
import { clock, moment, sentence } from "./format.js";
import { links, route } from "./links.js";
import { devicePage } from "./pages/device.js";
import { devicesPage } from "./pages/devices.js";
import { eventsPage } from "./pages/events.js";
import { fleetPage } from "./pages/fleet.js";
import { keyPage } from "./pages/key.js";
import { cmtsPage, nodePage } from "./pages/plant.js";
import { queryPage } from "./pages/query.js";
import { searchPage } from "./pages/search.js";
import { message, notice } from "./parts/layout.js";

const REFRESH_MS = 10_000;
const OUTDATED_MS = 3 * REFRESH_MS;

/**
 * A page is a function that takes `{ names, options, ask }` and returns `{ title, body }` or `{ redirect }`.
 * If the result also has `still: true`, the page is not refreshed.
 */
const PAGES = new Map([
  ["", fleetPage],
  ["cmts", cmtsPage],
  ["node", nodePage],
  ["device", devicePage],
  ["devices", devicesPage],
  ["events", eventsPage],
  ["search", searchPage],
  ["query", queryPage],
]);

const notFoundPage = () => ({ ...message("No such page", "The link may be mistyped or cut short."), still: true });

const [main, notices, updated, pause, forget, search, skip] = [
  "main", "#notices", "#updated", "#pause", "#forget", "#search", "#skip",
].map((selector) => document.querySelector(selector));

/**
 * The page on the screen: its URL hash, its paging cursor (`after`), and when its data was read (`at`), if it
 * has any.
 */
let shown = { hash: null, at: null, still: true };
/** The warnings about the page on the screen. Each is a list of arguments for `notice`. */
let warnings = [];
let paused = false;
let timer;
let loading;

async function load() {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const { page, names, options } = route();
  const gaps = new Set();
  const askForPage = async (query, variables) => {
    const { data, errors } = await ask(query, variables, signal);
    for (const error of errors) gaps.add(explain(error));
    return data;
  };

  main.ariaBusy = location.hash !== shown.hash;
  // After a pause, or after the tab was hidden, mark the page as outdated until the server has answered.
  if (shown.at && now() - shown.at > OUTDATED_MS) main.classList.add("outdated");
  let wait = REFRESH_MS;
  try {
    const view = await (PAGES.get(page) ?? notFoundPage)({ names, options, ask: askForPage });
    if (signal.aborted) return;
    if (view.redirect) return location.replace(view.redirect);
    draw(view, view.still ? null : now());
    warnings = [...gaps].map((gap) => ["warn", "Some data is missing.", gap]);
  } catch (error) {
    if (signal.aborted) return;
    wait = Math.max(wait, 1000 * (error.retryAfter ?? 0));
    fail(error);
  }
  main.ariaBusy = false;
  drawStatus();
  if (!shown.still && !paused) timer = setTimeout(refresh, wait);
}

function explain({ message, extensions }) {
  if (extensions?.code !== "INCOMPLETE") return sentence(message);
  const [lost, all] = [extensions.missingPartitions.length, extensions.partitions];
  return `A shard is down, so this page leaves out the devices of ${lost} of the ${all} partitions.`;
}

/** A hidden tab sends no queries. It refreshes when it becomes visible again. */
function refresh() {
  if (!document.hidden && !shown.still && !paused) load();
}

const pathOf = (hash) => hash?.split("?")[0];

function draw({ title, body, still = false }, at) {
  document.title = `${title} · cablewatch`;
  main.classList.remove("outdated");
  if (pathOf(location.hash) === pathOf(shown.hash) && !still && !shown.still) {
    keepingFocusOnRow(() => update(main, body));
    if (route().options.after !== shown.after) scrollTo(0, 0);
  } else {
    replace(main, body);
    scrollTo(0, 0);
    const first = main.querySelector("[autofocus]") ?? (shown.hash !== null && main);
    if (first) first.focus({ preventScroll: true });
  }
  shown = { hash: location.hash, after: route().options.after, at, still };
}

/**
 * A refresh can reorder a ranking. This moves the focus with its row, so that Enter still opens the device
 * that the user chose.
 */
function keepingFocusOnRow(change) {
  const ROW = "td:first-child > a";
  const href = main.querySelector(`${ROW}:focus`)?.href;
  change();
  if (!href || document.activeElement.href === href) return;
  [...main.querySelectorAll(ROW)].find((it) => it.href === href)?.focus({ preventScroll: true });
}

function fail(error) {
  if (!(error instanceof Failure)) console.error(error);
  const reason = `${sentence(error.message)}.`;
  if (error.status !== 401 && shown.hash === location.hash && shown.at) {
    main.classList.add("outdated");
    warnings = [["bad", `Not updated since ${moment(shown.at)}.`, reason]];
  } else {
    draw(error.status === 401 ? keyPage(load) : message("This page cannot be shown", reason), null);
    warnings = [];
  }
}

function drawStatus() {
  // The pause is shown as a notice too, because notices stay visible when the header scrolls away.
  const pausing = paused && shown.at !== null && notice("warn", "Paused.", `This is the page as of ${moment(shown.at)}.`);
  update(notices, [warnings.map((it) => notice(...it)), pausing]);
  updated.textContent = shown.at ? `Updated ${clock(shown.at)}` : "";
  pause.textContent = paused ? "Resume" : "Pause";
  pause.hidden = !shown.at && !paused;
  forget.hidden = !apiKey.get();
  for (const link of document.querySelectorAll("body > header nav a")) {
    link.ariaCurrent = link.hash === `#/${route().page}` ? "page" : null;
  }
}

pause.onclick = () => {
  paused = !paused;
  drawStatus();
  refresh();
};
forget.onclick = () => {
  apiKey.forget();
  location.reload();
};
skip.onclick = () => main.focus();
search.onsubmit = (event) => {
  event.preventDefault();
  const text = search.elements.q.value.trim();
  if (text) location.hash = links.search(text);
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
  event.preventDefault();
  search.elements.q.focus();
  search.elements.q.select();
});
addEventListener("hashchange", load);
document.addEventListener("visibilitychange", refresh);
load();
