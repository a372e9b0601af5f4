// Keeps the operator's place on a page: across a refresh, and when Back or Forward returns to it.

const visits = new Map();

// The browser would scroll before the page's data has arrived.
history.scrollRestoration = "manual";

/** An object that belongs to the current entry of the browser's history. It lasts until the console is reloaded. */
export function currentVisit() {
  if (!visits.has(history.state)) {
    history.replaceState(`${performance.timeOrigin}/${visits.size}`, "");
    visits.set(history.state, {});
  }
  return visits.get(history.state);
}

const cardOf = (element) => element.closest("section")?.ariaLabel;

/** The link that has the focus, if it matches `selector`. Its card is noted because two cards may have the same link. */
function focusedLink(selector) {
  const link = document.querySelector(`main ${selector}:focus`);
  return link && { selector, href: link.href, card: cardOf(link) };
}

function refocus({ selector, href, card }) {
  if (document.activeElement.href === href) return;
  const links = [...document.querySelectorAll(`main ${selector}`)];
  links.find((it) => it.href === href && cardOf(it) === card)?.focus({ preventScroll: true });
}

export const currentPlace = () => ({ top: scrollY, link: focusedLink("a") });

export function returnTo({ top, link }) {
  scrollTo(0, top);
  if (link) refocus(link);
}

/**
 * A refresh can reorder a ranking. This moves the focus with its row, so that Enter still opens the device
 * that the user chose.
 */
export function keepingFocusOnRow(change) {
  const link = focusedLink("td:first-child > a");
  change();
  if (link) refocus(link);
}
