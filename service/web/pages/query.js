// The page for running GraphQL queries. The URL holds the last query that was run, so it can be shared.

import { ENDPOINT, apiKey, parse, post } from "../api.js";
import { h } from "../dom.js";
import { EXAMPLES, SUBJECTS, filledIn } from "../examples.js";
import { counted, fixed, sentence } from "../format.js";
import { links } from "../links.js";
import { card, choices, heading } from "../parts/layout.js";

/** How many characters of a response are displayed. A browser takes seconds to lay out more. */
const MAX_SHOWN = 500_000;

export async function queryPage({ options, ask, visit, askForKey }) {
  const example = options.query ? null : (EXAMPLES.find((it) => it.id === options.example) ?? EXAMPLES[0]);
  // Ignore every error except a missing key, because this page is most useful when the database is in
  // trouble.
  const subjects = await ask(example ? SUBJECTS : "{ __typename }").catch((error) => {
    if (error.status === 401) throw error;
    return {};
  });
  const given = { ...(example ? filledIn(example, subjects) : options), ...visit.edits };

  const field = (name, rows) =>
    h("textarea", { name, rows, spellcheck: "false", autocapitalize: "off", wrap: "off" }, given[name] ?? "");
  const [query, variables] = [field("query", 16), field("variables", 4)];
  const outcome = h("span.outcome", { role: "status" });
  const answer = h("pre.answer", { tabindex: 0, "aria-label": "Answer" });
  const copied = h("span.note", { role: "status" });
  const command = h("pre.command", { tabindex: 0, "aria-label": "Command" });
  let running;

  /** Builds the request. If the variables are not a JSON object, it flags their field and returns null. */
  function request() {
    const parsed = variables.value.trim() ? parse(variables.value) : {};
    variables.setCustomValidity(parsed?.constructor === Object ? "" : 'Give a JSON object, such as {"id": "cm-1"}.');
    return variables.reportValidity() ? { query: query.value, variables: parsed } : null;
  }

  async function run() {
    const sent = request();
    if (!sent) {
      // Variables from a URL are checked before their field is on the page, where its own message cannot
      // appear.
      [outcome.className, outcome.textContent] = ["outcome bad", "The variables are not a JSON object"];
      return;
    }
    running?.abort();
    const { signal } = (running = new AbortController());
    outcome.textContent = "Running…";
    const result = await send(sent, signal);
    if (signal.aborted) return;
    if (result.status === 401) return askForKey();
    outcome.className = `outcome ${result.isGood ? "good" : "bad"}`;
    [outcome.textContent, answer.textContent] = [result.summary, result.text];
  }

  async function copy() {
    const sent = request();
    if (!sent) return;
    command.textContent = asCurl(sent);
    getSelection().selectAllChildren(command);
    // Browsers offer no clipboard API to a page served over plain HTTP, except from localhost.
    const isCopied = await (navigator.clipboard?.writeText(command.textContent).then(() => true, () => false)
      ?? document.execCommand("copy"));
    copied.textContent = isCopied ? "Copied." : "Copy the selected text.";
  }

  function onsubmit(event) {
    event.preventDefault();
    history.replaceState(history.state, "", links.query({ query: query.value, variables: variables.value.trim() || null }));
    run();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  }

  function oninput({ target }) {
    visit.edits = { ...visit.edits, [target.name]: target.value };
    variables.setCustomValidity("");
    copied.textContent = command.textContent = "";
  }

  const body = [
    heading(null, "Query"),
    choices("Examples", EXAMPLES.map((it) => [it.id, it.title]), example?.id, (id) => links.query({ example: id })),
    h("div.columns",
      h("form.card.query", { onsubmit, onkeydown, oninput },
        h("label", "GraphQL", query),
        h("label", "Variables, as JSON", variables),
        h("div.actions",
          h("button.primary", { "aria-keyshortcuts": "Control+Enter", title: "Ctrl+Enter" }, "Run"),
          h("button.copy", { type: "button", onclick: copy }, "Copy as curl"),
          copied),
        command),
      card("Answer", outcome, answer)),
  ];
  run();
  return { title: "Query", body, still: true };
}

async function send(request, signal) {
  try {
    const { status, text, tookMs } = await post(request, signal);
    const parsed = parse(text);
    const errors = parsed?.errors?.length ?? 0;
    const isGood = status === 200 && parsed !== null && !errors;
    const verdict = isGood ? "OK" : status === 200 && errors ? counted(errors, "error") : `Status ${status}`;
    const whole = parsed ? JSON.stringify(parsed, null, 2) : text;
    const cut = whole.length > MAX_SHOWN ? "\n… The rest is left out. Use curl for all of it." : "";
    return { status, isGood, summary: `${verdict} in ${fixed(tookMs)} ms`, text: whole.slice(0, MAX_SHOWN) + cut };
  } catch (error) {
    return { isGood: false, summary: sentence(error.message), text: "" };
  }
}

/**
 * Builds a curl command for a POSIX shell. It takes the API key from a shell variable, so it is safe to paste
 * into a ticket.
 */
function asCurl(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  // Escape control characters, because a terminal acts on them before the shell sees any quotes. A pasted DEL
  // would erase the opening quote.
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const body = JSON.stringify(request).replace(/[^ -~]/g, escaped);
  return [
    `curl -sS ${quoted(ENDPOINT)}`,
    apiKey.get() && '-H "authorization: Bearer $CABLEWATCH_KEY"',
    "-H 'content-type: application/json'",
    `-d ${quoted(body)}`,
  ].filter(Boolean).join(" \\\n  ");
}
