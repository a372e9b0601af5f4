// Builds and updates DOM elements. A string only ever becomes a text node or an attribute's value, so text
// from a device or a URL is never parsed as HTML.

const SVG = "http://www.w3.org/2000/svg";
const HANDLERS = [
  "onclick", "onsubmit", "onkeydown", "oninput", "onchange", "onblur",
  "onpointerdown", "onpointermove", "onpointerup", "onpointercancel", "onpointerleave",
];

/** Creates an HTML element: `h("a.quiet", { href }, "text", child, [more])`. Null and false are left out. */
export const h = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);

/** Creates an SVG element, with the same arguments as `h`. */
export const s = (name, ...rest) => build((tag) => document.createElementNS(SVG, tag), name, rest);

const isPresent = (it) => it !== null && it !== undefined && it !== false;
const flatten = (children) => [children].flat(Infinity).filter(isPresent);

function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const { class: more, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  const allClasses = flatten([classes, more]).join(" ");
  if (allClasses) element.setAttribute("class", allClasses);
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (isPresent(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...flatten(rest));
  return element;
}

/** Replaces all the children of `parent`. */
export function replace(parent, children) {
  parent.replaceChildren(...flatten(children));
}

/**
 * Like `replace`, but changes only the nodes that differ. A refresh therefore keeps the focus, the text
 * selection, the scroll position of tables and the open sections.
 */
export function update(parent, children) {
  const [held, wanted] = [[...parent.childNodes], flatten(children)];
  wanted.forEach((child, at) => {
    const node = child instanceof Node ? child : new Text(child);
    if (held[at]) patch(held[at], node);
    else parent.append(node);
  });
  for (const extra of held.slice(wanted.length)) extra.remove();
}

function patch(held, wanted) {
  if (held.nodeName !== wanted.nodeName) return held.replaceWith(wanted);
  if (held instanceof Text) {
    if (held.data !== wanted.data) held.data = wanted.data;
    return;
  }
  for (const name of held.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") held.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (held.getAttribute(name) !== value) held.setAttribute(name, value);
  }
  for (const handler of HANDLERS) held[handler] = wanted[handler];
  const chosen = wanted instanceof HTMLSelectElement ? wanted.value : null;
  update(held, [...wanted.childNodes]);
  if (chosen !== null && held.value !== chosen) held.value = chosen;
}
