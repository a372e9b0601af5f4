// The console's only way to data: the public GraphQL endpoint, with the operator's API key.

export const ENDPOINT = new URL("graphql", document.baseURI).href;

/** Longer than the server takes to wait for a thread and then run a query out of time. */
const TIMEOUT_MS = 30_000;
const SHORT_WAIT_S = 2;
const KEY = "cablewatch.key";

/** The key lasts as long as the tab, or is remembered in this browser if the operator asks. */
export const apiKey = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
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

/** The server's time, since the data's ages must not depend on this computer's clock. */
export const now = () => Date.now() + clockOffset;

function followClock(response) {
  // The header has whole seconds, so a smaller difference says nothing.
  const offset = Date.parse(response.headers.get("date")) + 500 - Date.now();
  if (!Number.isNaN(offset)) clockOffset = Math.abs(offset) > 2000 ? offset : 0;
}

/** Sends a request, and gives whatever the server answers. */
export async function post(request, signal) {
  const reply = await postOnce(request, signal);
  // Quick clicks can outrun the rate limit for a moment, which is not worth an error.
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

/** Gives a query's `data`, with the `errors` that say which parts of it are missing. */
export async function ask(query, variables, signal) {
  const reply = await post({ query, variables }, signal);
  const { data, errors = [] } = parse(reply.text) ?? {};
  if (!data) throw new Failure(errors[0]?.message ?? `the server answered with status ${reply.status}`, reply);
  return { data, errors };
}

/** Null for what is not JSON, such as a proxy's error page. */
export function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
