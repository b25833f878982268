// The user's work, and what becomes of it when something else is to be shown.
//
// A detour (a lesson, an example, a clicked file) puts it aside until the detour ends.
// New work (a link, an opened file) takes its place, and the old joins the earlier work.

import { $, all, onAction } from "../core/dom.js";
import { state, update, updateDiffering, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { isSame, keepEarlier } from "./earlier.js";

/** @typedef {import("../core/state.js").State} State */
/** @typedef {{text: string, cursor: number, settings: Partial<State>, isOwn: boolean}} Work */

/** @type {(keyof State)[]} What is typed outside the editor. */
const TYPED = ["ids", "messages", "request", "sides"];

export const workspace = {
  /** Whether the user typed or opened what is on screen, and so would miss it. */
  isOwn: false,
  /** @type {Work | null} During a detour: the work to come back to. */
  aside: null,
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

/** Puts the focus in the input on screen, for when the button that had it has gone. */
export function focusInput() {
  const fields = all("#input :is(textarea, .cm-content), #editor .cm-content");
  fields.find((field) => field.offsetParent)?.focus({ preventScroll: true });
}

/** Edits the chat templates. An edit made on a detour, as for an audit's record, outlasts it. */
export function editTemplates(
  /** @type {(old?: State["templates"]) => State["templates"]} */ edit,
) {
  const { aside } = workspace;
  if (!aside) workspace.isOwn = true;
  else if (!state.lesson) {
    const settings = { ...aside.settings, templates: edit(aside.settings.templates) };
    workspace.aside = { ...aside, settings, isOwn: true };
  }
  update({ templates: edit(state.templates) });
}

/** Keeps what was typed during a detour, unless a lesson asked for it. */
function leaveDetour() {
  if (workspace.isOwn && !state.lesson) keepEarlier(onScreen());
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
 * Shows new work, and keeps the old. Settings that are not given stay as they are.
 * @param {string} text
 * @param {Partial<State>} settings
 * @param {{cursor?: number, isOwn?: boolean}} [more]
 */
export function replaceWork(text, settings, { cursor = 0, isOwn = true } = {}) {
  if (workspace.aside) leaveDetour();
  const old = workspace.aside ?? onScreen();
  workspace.aside = null;
  show({ text, cursor, settings: { lesson: 0, ...settings }, isOwn });
  if (!isSame(old, onScreen())) keepEarlier(old);
}

function keepDetour() {
  if (workspace.aside) keepEarlier(workspace.aside);
  workspace.aside = null;
  show({ ...onScreen(), settings: { lesson: 0 }, isOwn: true });
  focusInput();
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
