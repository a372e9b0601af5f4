// Shows the page that the URL names, and keeps it up to date.

import { Failure, apiKey, ask, now } from "./api.js";
import { replace, update } from "./dom.js";
import { clock, moment } from "./format.js";
import { links, listPosition, route } from "./links.js";
import { devicePage } from "./pages/device.js";
import { devicesPage } from "./pages/devices.js";
import { eventsPage } from "./pages/events.js";
import { fleetPage } from "./pages/fleet.js";
import { keyPage } from "./pages/key.js";
import { modelsPage } from "./pages/models.js";
import { cmtsPage, nodePage } from "./pages/plant.js";
import { queryPage } from "./pages/query.js";
import { searchPage } from "./pages/search.js";
import { advanceAges } from "./parts/ages.js";
import { message, notice } from "./parts/layout.js";
import { currentPlace, currentVisit, keepingFocusOnRow, returnTo } from "./place.js";
import { reasonFor } from "./reasons.js";

const [QUICKEST_REFRESH_MS, REFRESH_MS] = [3000, 10_000];
const OUTDATED_MS = 3 * REFRESH_MS;
/** A refresh that takes longer than this is late. */
const LATE_MS = 2000;

/**
 * A page is a function that takes `{ names, options, ask, visit, askForKey }` and returns `{ title, body }` or
 * `{ redirect }`. If the result also has `still: true`, the page is not refreshed. If it has `readAt`, its values
 * are as old as that.
 */
const PAGES = new Map([
  ["", fleetPage],
  ["cmts", cmtsPage],
  ["node", nodePage],
  ["device", devicePage],
  ["devices", devicesPage],
  ["events", eventsPage],
  ["models", modelsPage],
  ["search", searchPage],
  ["query", queryPage],
]);

const notFoundPage = () => ({ ...message("No such page", "The link may be mistyped or cut short."), still: true });

const [main, notices, updated, pause, forget, search, skip] = [
  "main", "#notices", "#updated", "#pause", "#forget", "#search", "#skip",
].map((selector) => document.querySelector(selector));

/**
 * The page on the screen: its URL hash, its `visit`, the API `key` that it was read with, its `position` in a
 * list, and when its data was fetched (`at`) and read from the devices (`readAt`), if it has any.
 */
let shown = { hash: null, at: null, still: true };
/** The warnings about the page on the screen. Each is a list of arguments for `notice`. */
let warnings = [];
let paused = false;
let timer;
let loading;
/** When the load that is under way began. */
let loadingSince = null;
/** The age past which values are stale, once the server has said. */
let maxAgeMs = null;

async function load() {
  clearTimeout(timer);
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const { page, names, options } = route();
  const gaps = new Set();
  const askForPage = async (query, variables) => {
    const { data, errors } = await ask(query, variables, signal);
    for (const error of errors) gaps.add(reasonFor(error));
    return data;
  };

  main.ariaBusy = location.hash !== shown.hash;
  loadingSince = now();
  // After a pause, or after the tab was hidden, mark the page as outdated until the server has answered.
  if (shown.at && now() - shown.at > OUTDATED_MS) main.classList.add("outdated");
  let retryAfter = 0;
  try {
    const [view] = await Promise.all([
      (PAGES.get(page) ?? notFoundPage)({ names, options, ask: askForPage, visit: currentVisit(), askForKey }),
      learnMaxAge(signal),
    ]);
    if (signal.aborted) return;
    if (view.redirect) return location.replace(view.redirect);
    draw(view, view.still ? null : now());
    warnings = [...gaps].map((gap) => ["warn", "Some data is missing.", gap]);
  } catch (error) {
    if (signal.aborted) return;
    retryAfter = error.retryAfter ?? 0;
    fail(error);
  }
  main.ariaBusy = false;
  loadingSince = null;
  drawStatus();
  // A short `max_age` needs quicker refreshes, or the ages on the screen would pass it between two of them.
  const wait = Math.min(REFRESH_MS, Math.max(QUICKEST_REFRESH_MS, (maxAgeMs ?? Infinity) / 2));
  if (!shown.still && !paused) timer = setTimeout(refresh, Math.max(wait, 1000 * retryAfter));
}

/** A failure is ignored, because the page's own query reports it, and the next load tries again. */
async function learnMaxAge(signal) {
  if (maxAgeMs) return;
  const answer = await ask("{ fleet { maxAgeSeconds } }", {}, signal).catch(() => null);
  maxAgeMs ??= 1000 * answer?.data.fleet?.maxAgeSeconds || null;
}

/** Runs each second. A frozen server neither answers nor refuses, so a failure would come too late to show this. */
function tick() {
  if (paused || document.hidden || !shown.at) return;
  advanceAges();
  const isLate = loadingSince !== null && now() - loadingSince > LATE_MS;
  if (isLate && now() - shown.readAt > (maxAgeMs ?? Infinity) && !main.classList.contains("outdated")) {
    markOutdated("The server has not answered yet.");
    drawStatus();
  }
}

/** A hidden tab sends no queries. It refreshes when it becomes visible again. */
function refresh() {
  if (!document.hidden && !shown.still && !paused) load();
}

const pathOf = (hash) => hash?.split("?")[0];

function draw({ title, body, still = false, readAt }, at) {
  const [visit, position, hasMoved] = [currentVisit(), listPosition(route().options), location.hash !== shown.hash];
  if (hasMoved && shown.visit) shown.visit.place = currentPlace();
  document.title = `${title} · cablewatch`;
  main.classList.remove("outdated");
  if (pathOf(location.hash) === pathOf(shown.hash) && !still && !shown.still) {
    keepingFocusOnRow(() => update(main, body));
    if (position !== shown.position) scrollTo(0, 0);
  } else {
    replace(main, body);
    scrollTo(0, 0);
    const first = main.querySelector("[autofocus]") ?? (shown.hash !== null && main);
    if (first) first.focus({ preventScroll: true });
  }
  if (hasMoved && visit.place) returnTo(visit.place);
  shown = { hash: location.hash, visit, key: apiKey.get(), position, at, readAt: readAt ?? at, still };
}

function markOutdated(reason) {
  main.classList.add("outdated");
  warnings = [["bad", `Not updated since ${moment(shown.at)}.`, reason]];
}

function fail(error) {
  if (!(error instanceof Failure)) console.error(error);
  if (error.status === 401) return askForKey();
  // Another tab may have changed the key, and the new one may not be allowed to see what is on the screen.
  if (shown.at && shown.hash === location.hash && shown.key === apiKey.get()) return markOutdated(reasonFor(error));
  draw(message("This page cannot be shown", reasonFor(error)), null);
  warnings = [];
}

function askForKey() {
  draw(keyPage(load), null);
  warnings = [];
  drawStatus();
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
setInterval(tick, 1000);
load();
