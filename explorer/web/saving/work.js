// The user's work, and what becomes of it when something else is to be shown.
//
// A detour (a lesson, an example, a clicked file) puts it aside until the detour ends.
// New work (a link, an opened file) takes its place, and it is offered back.

import { $, button, notice, onAction } from "../core/dom.js";
import { state, updateDiffering, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";

/** @typedef {import("../core/state.js").State} State */
/** @typedef {{text: string, cursor: number, settings: Partial<State>, isOwn: boolean}} Work */

const MOST_EARLIER = 5;
/** @type {(keyof State)[]} What is typed outside the editor. */
const TYPED = ["ids", "messages", "request", "templates", "sides"];

export const workspace = {
  /** Whether the user typed or opened what is on screen, and so would miss it. */
  isOwn: false,
  /** @type {Work | null} During a detour: the work to come back to. */
  aside: null,
  /** @type {Work[]} Work that was replaced, the latest last. */
  earlier: [],
};

/** @type {(() => void)[]} */
const listeners = [];
/** Calls `listener` whenever other work is shown. */
export const onWorkChange = (/** @type {() => void} */ listener) => listeners.push(listener);

/** @returns {Work} */
export function onScreen() {
  const { present: _, ...settings } = structuredClone(state);
  return { text: editor.text(), cursor: editor.caret(), settings, isOwn: workspace.isOwn };
}

export function show(/** @type {Work} */ { text, cursor, settings, isOwn }) {
  if (text !== editor.text()) editor.setText(text);
  updateDiffering(settings);
  const offset = Math.min(cursor, editor.bytes().length);
  if (offset) editor.select(offset, offset);
  workspace.isOwn = isOwn;
  $("#detour").hidden = !workspace.aside;
  for (const listener of listeners) listener();
}

export function keepAsEarlier(
  /** @type {Work} */ work,
  /** @type {string} */ label = "Bring it back",
) {
  if (!work.isOwn) return;
  workspace.earlier = [...workspace.earlier, work].slice(-MOST_EARLIER);
  offerEarlier(label);
}

export function offerEarlier(label = "Bring it back") {
  const work = workspace.earlier.at(-1);
  if (!work) return notice("replaced");
  const action = button(label, () => {
    workspace.earlier = workspace.earlier.slice(0, -1);
    notice("replaced");
    replaceWork(work.text, work.settings, work);
    offerEarlier();
  });
  const start = [...work.text.slice(0, 80).trim()].slice(0, 24).join("");
  notice("replaced", `An earlier text is kept: “${start}…”`, { action });
}

/** Keeps what was typed during a detour, unless a lesson asked for it. */
function leaveDetour() {
  if (!state.lesson) keepAsEarlier(onScreen(), "Reopen it");
}

/** @param {string | undefined} text @param {Partial<State>} settings */
export function beginDetour(text, settings) {
  if (workspace.aside) leaveDetour();
  else workspace.aside = onScreen();
  show({ text: text ?? editor.text(), cursor: 0, settings, isOwn: false });
}

export function endDetour() {
  const own = workspace.aside;
  if (!own) return updateDiffering({ lesson: 0 });
  leaveDetour();
  workspace.aside = null;
  show({ ...own, settings: { ...own.settings, lesson: 0 } });
}

/**
 * @param {string} text
 * @param {Partial<State>} settings
 * @param {{cursor?: number, isOwn?: boolean}} [more]
 */
export function replaceWork(text, settings, { cursor = 0, isOwn = false } = {}) {
  if (workspace.aside) leaveDetour();
  keepAsEarlier(workspace.aside ?? onScreen());
  workspace.aside = null;
  show({ text, cursor, settings: { lesson: 0, ...settings }, isOwn });
}

function keepDetour() {
  if (workspace.aside) keepAsEarlier(workspace.aside);
  workspace.aside = null;
  show({ ...onScreen(), settings: { lesson: 0 }, isOwn: true });
}

export function connectWork() {
  editor.onChange(({ edited, byUser }) => {
    workspace.isOwn ||= edited && byUser;
  });
  watch(TYPED, () => {
    workspace.isOwn = true;
  });
  onAction({ keepDetour });
}
