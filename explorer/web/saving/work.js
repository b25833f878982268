// The user's work, and what becomes of it when something else is to be shown.
//
// A detour (a lesson, an example, a clicked file) puts it aside until the detour ends.
// New work (a link, an opened file) takes its place, and the old joins the earlier work.

import { $, all, onAction } from "../core/dom.js";
import { SWITCHES } from "../core/settings.js";
import { config, state, update, updateDiffering, watch } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { addColumns, usableColumns } from "../tokenizers/columns.js";
import { chooseEarlier, isSame, keepColumns, keepEarlier } from "./earlier.js";

/** @typedef {import("../core/state.js").State} State */
/**
 * @typedef {object} Work
 * @property {string} text
 * @property {number} cursor
 * @property {Partial<State>} settings
 * @property {boolean} isOwn whether the user typed or opened it, and so would miss it
 * @property {{name: string, isEdited?: boolean}} [file] that the text was opened from
 * @property {number} [time] when it joined the earlier work
 * @property {Partial<State>} [detour] the columns and switches that were shown in its place
 */

/** @type {(keyof State)[]} What is typed outside the editor. */
const TYPED = ["ids", "messages", "request", "sides"];

export const workspace = {
  isOwn: false,
  /** @type {Work["file"]} */
  file: undefined,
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
  const { isOwn, file } = workspace;
  return { text: editor.text(), cursor: editor.caret(), settings, isOwn, file };
}

function showFile(/** @type {Work["file"]} */ file) {
  workspace.file = file;
  $("#file-name").textContent = file ? `${file.name}${file.isEdited ? ", edited" : ""}` : "";
}

export function show(/** @type {Work} */ { text, cursor, settings, isOwn, file }) {
  if (text !== editor.text()) editor.setText(text);
  const columns = settings.tokenizers ? usableColumns(settings.tokenizers) : state.tokenizers;
  updateDiffering({ ...settings, tokenizers: columns.slice(0, config.limits.columns) });
  addColumns(columns.slice(config.limits.columns));
  showFile(file);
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
  if (!aside || state.lesson) workspace.isOwn = true;
  else {
    const settings = { ...aside.settings, templates: edit(aside.settings.templates) };
    workspace.aside = { ...aside, settings, isOwn: true };
  }
  update({ templates: edit(state.templates) });
}

/** The columns and switches among these settings, but for those that are the same in `other`. */
function choicesIn(
  /** @type {Record<string, unknown>} */ settings,
  other = /** @type {typeof settings} */ ({}),
) {
  const keys = ["tokenizers", ...Object.keys(SWITCHES)].filter(
    (key) => String(settings[key]) !== String(other[key]),
  );
  return /** @type {Partial<State>} */ (
    Object.fromEntries(keys.map((key) => [key, settings[key]]))
  );
}

/**
 * The user's own work, for whatever is about to replace the screen. From a detour, it takes the
 * user's changes to the columns and switches, and what was typed there joins the earlier work.
 * @returns {Work}
 */
function leave() {
  if (!workspace.aside) return onScreen();
  const { detour = state, ...own } = workspace.aside;
  if (workspace.isOwn) keepEarlier(onScreen());
  const [mine, shown] = [own.settings.tokenizers ?? [], detour.tokenizers ?? []];
  // A lesson has columns and switches of its own. Only a column that was added there stays.
  const added = state.tokenizers.filter((name) => !shown.includes(name));
  const tokenizers =
    String(mine) === String(shown)
      ? state.tokenizers
      : [...new Set([...usableColumns(mine), ...added])];
  const switched = state.lesson ? {} : choicesIn(state, detour);
  workspace.aside = null;
  return { ...own, settings: { ...own.settings, ...switched, tokenizers } };
}

/** @param {string | undefined} text @param {Partial<State>} settings @param {string} [name] of its file */
export function beginDetour(text, settings, name) {
  workspace.aside = { ...leave(), detour: choicesIn({ ...state, ...settings }) };
  const file = name ? { name } : undefined;
  show({ text: text ?? editor.text(), cursor: 0, settings, isOwn: false, file });
}

export function endDetour() {
  if (!workspace.aside) return updateDiffering({ lesson: 0 });
  const own = leave();
  show({ ...own, settings: { ...own.settings, lesson: 0 } });
}

/**
 * Shows new work, and keeps the old. Settings that are not given stay as they are.
 * @param {string} text
 * @param {Partial<State>} settings
 * @param {Partial<Work>} [more]
 */
export function replaceWork(text, settings, { cursor = 0, isOwn = true, file } = {}) {
  const old = leave();
  show({ text, cursor, settings: { lesson: 0, ...settings }, isOwn, file });
  if (!isSame(old, onScreen())) keepEarlier(old);
}

function keepDetour() {
  if (workspace.aside) keepEarlier(workspace.aside);
  workspace.aside = null;
  show({ ...onScreen(), settings: { lesson: 0 }, isOwn: true });
  focusInput();
}

function restoreEarlier(/** @type {Work} */ work) {
  if (work.isOwn) replaceWork(work.text, { ...work.settings, lesson: 0 }, work);
  else {
    endDetour();
    const replaced = state.tokenizers;
    show({ ...onScreen(), settings: { tokenizers: work.settings.tokenizers } });
    keepColumns(replaced);
  }
  showExplore();
  // Gradio shows the tab at the next frame.
  requestAnimationFrame(focusInput);
}

export function connectWork() {
  editor.onChange(({ edited, byUser }) => {
    if (!edited || !byUser) return;
    workspace.isOwn = true;
    if (workspace.file && !workspace.file.isEdited) showFile({ ...workspace.file, isEdited: true });
  });
  watch(TYPED, () => {
    workspace.isOwn = true;
  });
  onAction({ keepDetour, earlierWork: () => chooseEarlier(restoreEarlier) });
}
