// The layout components that all pages share.

import { h } from "../dom.js";
import { FIRST_PAGE, links, listPosition, route } from "../links.js";

export const link = (href, ...text) => h("a", { href }, text);

/** A page's title, below its breadcrumb links. */
export function heading(trail, title, ...beside) {
  return h("div.heading", trail && h("nav.trail", { "aria-label": "Breadcrumb" }, trail), h("h1", title), beside);
}

/** The breadcrumb links from the fleet down to a CMTS and one of its nodes. */
export function trailTo(cmts, node) {
  return [link(links.fleet(), "Fleet"), cmts && link(links.cmts(cmts), cmts), node && link(links.node(cmts, node), node)];
}

export function card(title, aside, ...content) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), aside), content);
}

export const empty = (...text) => h("p.empty", text);

export const note = (...text) => h("p.note", text);

export const notice = (tone, lead, text) => h("p.notice", { class: tone }, h("strong", lead), " ", h("span", text));

export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** A page that shows only a message. */
export function message(title, text) {
  return { title, body: [heading(trailTo(), title), h("section.card", empty(text))] };
}

/** A tile that shows one number in large type. */
export function tile({ label, value, detail, tone, href }) {
  return h(href ? "a.card.tile" : "div.card.tile", { href },
    h("span", label), h("strong", { class: tone }, value), h("span", detail));
}

/** Links that set one option of this page, from `[value, text]` pairs. */
export function choices(label, pairs, chosen, hrefOf) {
  return h("nav.choices", { "aria-label": label },
    pairs.map(([value, text]) => h("a", { href: hrefOf(value), "aria-current": value === chosen && "true" }, text)));
}

/** Like `choices`, but as a drop-down menu, for when there are many values. */
export function menu(label, pairs, chosen, hrefOf) {
  const onchange = (event) => (location.hash = hrefOf(pairs[event.target.selectedIndex][0]));
  return h("label.menu", label,
    h("select", { onchange }, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text))));
}

/** Links to the other pages of a list. `previous` and `next` are the options that lead to those, if they exist. */
export function pager({ previous, next }) {
  const first = listPosition(route().options) && {};
  // Hidden placeholders keep each link at the same position in the DOM, so it keeps the focus when the page
  // changes.
  const step = (options, text) => (options ? link(links.here({ ...FIRST_PAGE, ...options }), text) : h("span", { hidden: true }));
  return Boolean(first || next) && h("nav.choices", { "aria-label": "Pages" },
    step(first, "First page"), step(previous, "Previous page"), step(next, "Next page"));
}

/** The largest `first` that the API accepts by default. */
const MAX_ROWS = 1000;

/** How many rows a ranked list should have: the number in the URL's option, or else `usual`. */
export const rowsWanted = (option, usual) => (Number.parseInt(option) > 0 ? Math.min(Number.parseInt(option), MAX_ROWS) : usual);

/** A link that lengthens a ranked list, if it may have been cut short. */
export function longer(option, rows, wanted) {
  const more = Math.min(5 * wanted, MAX_ROWS);
  return rows.length === wanted && more > wanted && note(link(links.here({ [option]: more }), `Show up to ${more}`));
}
