// Sends queries to the public GraphQL endpoint with the operator's API key. The console has no other source
// of data.

export const ENDPOINT = new URL("graphql", document.baseURI).href;

/**
 * Longer than the server's default wait for a thread plus its time limit for a query, so the server times out
 * first.
 */
const TIMEOUT_MS = 30_000;
const SHORT_WAIT_S = 2;
const KEY = "cablewatch.key";

/** The key is stored until the tab closes, or permanently in this browser if the operator asks for that. */
export const apiKey = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  isRemembered: () => localStorage.getItem(KEY) !== null,
  set(key, { remember }) {
    this.forget();
    (remember ? localStorage : sessionStorage).setItem(KEY, key);
  },
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(KEY)),
};

/** A request that gave no data. `status` is null if the server did not answer. */
export class Failure extends Error {
  constructor(message, { status = null, retryAfter = 0 } = {}) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }
}

let clockOffset = 0;

/** The current time on the server. Ages are computed from it, because this computer's clock may be wrong. */
export const now = () => Date.now() + clockOffset;

function followClock(response) {
  // The Date header has only whole seconds, so an offset of up to two seconds is ignored.
  const offset = Date.parse(response.headers.get("date")) + 500 - Date.now();
  if (!Number.isNaN(offset)) clockOffset = Math.abs(offset) > 2000 ? offset : 0;
}

/** Sends a request and returns the server's reply, whatever its status. */
export async function post(request, signal) {
  const reply = await postOnce(request, signal);
  // Quick clicks can exceed the rate limit for a moment. Wait and retry once rather than show an error.
  if (reply.status !== 429 || reply.retryAfter > SHORT_WAIT_S) return reply;
  await new Promise((resume) => setTimeout(resume, 1000 * reply.retryAfter));
  return postOnce(request, signal);
}

async function postOnce(request, signal) {
  const key = apiKey.get();
  const started = performance.now();
  try {
    const response = await fetch(ENDPOINT, {
      method: "POST",
      headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
      body: JSON.stringify(request),
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)].filter(Boolean)),
    });
    followClock(response);
    const retryAfter = Number(response.headers.get("retry-after")) || 0;
    const text = await response.text();
    return { status: response.status, retryAfter, text, tookMs: performance.now() - started };
  } catch (error) {
    throw new Failure(error.name === "TimeoutError" ? "the server did not answer in time" : "the server cannot be reached");
  }
}

/** Runs a query. Returns its `data`, and the `errors` that say which parts of the data are missing. */
export async function ask(query, variables, signal) {
  const reply = await post({ query, variables }, signal);
  const { data, errors = [] } = parse(reply.text) ?? {};
  if (!data) throw new Failure(errors[0]?.message ?? `the server answered with status ${reply.status}`, reply);
  return { data, errors };
}

/** Parses JSON. Returns null for anything else, such as a proxy's error page. */
export function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
