// A line chart's cursor. A mouse, a finger or the keyboard moves it to read a sample, or zooms in with it.

import { s, update } from "../dom.js";
import { zoomLink, zoomOutLink } from "../parts/periods.js";
import { span, upright } from "./plot.js";
import { SHORTEST_MS } from "./timeline.js";

/** A shorter drag is a click or a tap. */
const DRAG_PIXELS = 12;

/**
 * The chart (`title`) and sample (`time`, `text`) under the cursor, on the page with this `hash`. The text is
 * stored because a refresh may thin the history differently, and leave this sample out.
 */
let chosen = null;
/** The chart (`title`) and place (`time`, `clientX`) at which the pointer went down, until it comes up. */
let pressed = null;
addEventListener("hashchange", () => {
  if (chosen?.hash !== location.hash) chosen = null;
  pressed = null;
});

/**
 * `x` is the chart's time scale, and `readout` describes one of the timeline's points. Returns the cursor's
 * `text`, its `marks`, and the `attributes` that the chart needs to move it.
 */
export function cursor(title, { from, to, points }, x, readout) {
  const reading = (point) => ({ title, time: point.time, text: readout(point), hash: location.hash });
  const current = () => (chosen?.title === title && chosen.time >= from && chosen.time <= to ? chosen : reading(points.at(-1)));
  const marks = (draggedTo = null) => [
    upright("line.cursor", x.at(current().time)),
    draggedTo !== null && span("rect.dragged", ...[pressed.time, draggedTo].map(x.at).sort((a, b) => a - b)),
  ];

  // A refresh copies the handlers onto the elements already on the screen, and discards the ones built here.
  // So the handlers must find their elements through the event.
  function draw({ currentTarget: svg }, draggedTo) {
    update(svg.closest("figure").querySelector(".note"), current().text);
    update(svg.querySelector(".pointer"), marks(draggedTo));
  }
  function timeAt({ currentTarget: svg, clientX }) {
    const { left, width } = svg.getBoundingClientRect();
    return from + (to - from) * Math.min(1, Math.max(0, (clientX - left) / width));
  }
  const isDrag = (event) => pressed?.title === title && Math.abs(event.clientX - pressed.clientX) >= DRAG_PIXELS;

  function follow(event) {
    const time = timeAt(event);
    chosen = reading(points.reduce((best, it) => (Math.abs(it.time - time) < Math.abs(best.time - time) ? it : best)));
    draw(event, isDrag(event) ? time : null);
  }
  function leave(event) {
    if (chosen?.title === title) chosen = null;
    draw(event);
  }
  function release(event) {
    pressed = null;
    draw(event);
  }
  function zoom(middle, length) {
    const half = Math.max(length, SHORTEST_MS) / 2;
    const centre = Math.min(to - half, Math.max(from + half, middle));
    location.hash = zoomLink(centre - half, centre + half);
    if (chosen) chosen.hash = location.hash;
  }

  const choose = (point) => point && (chosen = reading(point));
  const keys = new Map([
    ["ArrowLeft", () => choose(points.findLast((it) => it.time < current().time))],
    ["ArrowRight", () => choose(points.find((it) => it.time > current().time))],
    ["Home", () => choose(points[0])],
    ["End", () => choose(points.at(-1))],
    ["+", () => zoom(current().time, (to - from) / 4)],
    ["-", () => (location.hash = zoomOutLink())],
  ]);

  const attributes = {
    tabindex: 0,
    "aria-keyshortcuts": "ArrowLeft ArrowRight Home End Plus -",
    onpointerdown(event) {
      if (event.button !== 0) return;
      pressed = { title, time: timeAt(event), clientX: event.clientX };
      event.currentTarget.setPointerCapture(event.pointerId);
      follow(event);
    },
    onpointermove: follow,
    onpointerup(event) {
      if (isDrag(event)) zoom((pressed.time + timeAt(event)) / 2, Math.abs(pressed.time - timeAt(event)));
      release(event);
    },
    onpointercancel: release,
    // A click gives the chart the focus, and its sample then stays until the focus leaves.
    onpointerleave(event) {
      if (event.pointerType === "mouse" && document.activeElement !== event.currentTarget) leave(event);
    },
    onblur: leave,
    onkeydown(event) {
      if (!keys.has(event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      keys.get(event.key)();
      draw(event);
    },
  };
  return { text: current().text, marks: s("g.pointer", marks()), attributes };
}
