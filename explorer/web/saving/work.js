// The user's work, and what becomes of it when something else is to be shown.
//
// A detour (a lesson, an example, a clicked file) puts it aside until the detour ends.
// New work (a link, an opened file) takes its place, and it is offered back.

import { $, button, notice, onAction } from "../core/dom.js";
import { state, updateDiffering, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";

/** @typedef {import("../core/state.js").State} State */
/** @typedef {{text: string, cursor: number, settings: Partial<State>, precious: boolean}} Work */

const MOST_EARLIER = 5;
/** @type {(keyof State)[]} What is typed outside the editor. */
const TYPED = ["ids", "messages", "request", "templates", "sides"];

export const held = {
  /** Whether what is on screen is something that the user would miss. */
  precious: false,
  /** @type {Work | null} During a detour: the work to come back to. */
  aside: null,
  /** @type {Work[]} Work that was replaced, the latest last. */
  earlier: [],
};

/** @type {(() => void)[]} */
const listeners = [];
/** Hears when other work is shown. */
export const onHeldChange = (/** @type {() => void} */ listener) => listeners.push(listener);

/** @returns {Work} */
export function onScreen() {
  const { present: _, ...settings } = structuredClone(state);
  return { text: editor.text(), cursor: editor.caret(), settings, precious: held.precious };
}

export function show(/** @type {Work} */ { text, cursor, settings, precious }) {
  if (text !== editor.text()) editor.setText(text);
  updateDiffering(settings);
  const offset = Math.min(cursor, editor.bytes().length);
  if (offset) editor.select(offset, offset);
  held.precious = precious;
  $("#detour").hidden = !held.aside;
  for (const listener of listeners) listener();
}

export function retire(/** @type {Work} */ work, /** @type {string} */ label = "Bring it back") {
  if (!work.precious) return;
  held.earlier = [...held.earlier, work].slice(-MOST_EARLIER);
  offerEarlier(label);
}

export function offerEarlier(label = "Bring it back") {
  const work = held.earlier.at(-1);
  if (!work) return notice("replaced");
  const action = button(label, () => {
    held.earlier = held.earlier.slice(0, -1);
    notice("replaced");
    replaceWork(work.text, work.settings, work);
    offerEarlier();
  });
  const start = [...work.text.slice(0, 80).trim()].slice(0, 24).join("");
  notice("replaced", `An earlier text is kept: “${start}…”`, { action });
}

/** What a lesson asks to be typed is not worth an offer. */
function leaveDetour() {
  if (!state.lesson) retire(onScreen(), "Reopen it");
}

/** @param {string | undefined} text @param {Partial<State>} settings */
export function beginDetour(text, settings) {
  if (held.aside) leaveDetour();
  else held.aside = onScreen();
  show({ text: text ?? editor.text(), cursor: 0, settings, precious: false });
}

export function endDetour() {
  const own = held.aside;
  if (!own) return updateDiffering({ lesson: 0 });
  leaveDetour();
  held.aside = null;
  show({ ...own, settings: { ...own.settings, lesson: 0 } });
}

/**
 * @param {string} text
 * @param {Partial<State>} settings
 * @param {{cursor?: number, precious?: boolean}} [more]
 */
export function replaceWork(text, settings, { cursor = 0, precious = false } = {}) {
  if (held.aside) leaveDetour();
  retire(held.aside ?? onScreen());
  held.aside = null;
  show({ text, cursor, settings: { lesson: 0, ...settings }, precious });
}

function keepDetour() {
  if (held.aside) retire(held.aside);
  held.aside = null;
  show({ ...onScreen(), settings: { lesson: 0 }, precious: true });
}

export function connectWork() {
  editor.onChange(({ edited, byUser }) => {
    held.precious ||= edited && byUser;
  });
  watch(TYPED, () => {
    held.precious = true;
  });
  onAction({ keepDetour });
}
