// Times relative to now. They go on counting between refreshes, and while the server does not answer.

import { now } from "../api.js";
import { h, update } from "../dom.js";
import { duration } from "../format.js";

/** Each takes the seconds that have passed since a time. */
const FORMS = {
  age: duration,
  ago: (seconds) => `${duration(seconds)} ago`,
  due: (seconds) => (seconds > -1 ? "now" : `in ${duration(-seconds)}`),
};

const text = (form, time) => FORMS[form]((now() - Date.parse(time)) / 1000);
const counting = (form) => (time) => h("time", { datetime: time, "data-form": form }, text(form, time));

export const age = counting("age");
export const ago = counting("ago");
export const due = counting("due");

export function advanceAges() {
  for (const time of document.querySelectorAll("time[data-form]")) update(time, text(time.dataset.form, time.dateTime));
}
