// The user's work, and what becomes of it when something else is to be shown.
//
// A detour (a lesson, an example, a clicked file) puts it aside until the detour ends.
// New work (a link, an opened file) takes its place, and the old joins the earlier work.

import { $, all, button, make, notice, onAction, plural } from "../core/dom.js";
import { completed, SWITCHES } from "../core/settings.js";
import { config, state, update, updateDiffering, watch } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { INPUTS, ownInputs, quoted, textsOf } from "../inputs/inputs.js";
import { addColumns, usableColumns } from "../tokenizers/columns.js";
import { changed } from "./saving.js";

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
  if (columns.length > config.limits.columns) addColumns(columns.slice(config.limits.columns));
  showFile(file);
  const offset = Math.min(cursor, editor.bytes().length);
  if (offset) editor.select(offset, offset);
  workspace.isOwn = isOwn;
  $("#detour").hidden = !workspace.aside;
  changed({ large: true });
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

/** The columns and switches among these settings that differ from those in `other`. */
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
  $("#earlier", "dialog").close();
  notice("replaced");
  setEarlier(earlier.filter((other) => other !== work));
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

// Earlier work: the list of what has left the screen, or was in a tab that is closed.

const [MOST_WORKS, MOST_COLUMN_SETS] = [20, 5];
// Five of the longest texts. All of the list is written whenever it changes.
const MOST_CHARACTERS = 25 * 2 ** 20;

/** @type {Work[]} The latest last. Work that is not `isOwn` stands for its columns only. */
export let earlier = [];
// Made once for each change, since it may be megabytes.
export let earlierJson = "[]";

export function setEarlier(/** @type {Work[]} */ list) {
  const works = list.filter(({ isOwn }) => isOwn).slice(-MOST_WORKS);
  const columnSets = list.filter(({ isOwn }) => !isOwn).slice(-MOST_COLUMN_SETS);
  while (works.slice(0, -1).reduce((sum, { text }) => sum + text.length, 0) > MOST_CHARACTERS) {
    works.shift();
  }
  earlier = list.filter((work) => works.includes(work) || columnSets.includes(work));
  earlierJson = JSON.stringify(earlier);
  $("#earlier-button").hidden = !earlier.length;
  changed({ large: true });
}

/** @param {Work} a @param {Work} b */
const isSame = (a, b) =>
  a.text === b.text &&
  JSON.stringify(completed(a.settings)) === JSON.stringify(completed(b.settings));

const add = (/** @type {Work} */ work) =>
  setEarlier([...earlier.filter((other) => !isSame(other, work)), { ...work, time: Date.now() }]);

const contentsOf = (/** @type {Work} */ { text, settings }) => ({ ...completed(settings), text });

/** Lines about some work: the first quotes its start, and the last names its columns. */
function summaryOf(/** @type {Work} */ work) {
  const contents = contentsOf(work);
  return [
    ...ownInputs(contents).map((input, n) =>
      n ? `Also ${INPUTS[input]}` : quoted(contents, input),
    ),
    ...Object.keys(contents.templates).map((name) => `Edited template of ${name}`),
    `Columns: ${contents.tokenizers.join(", ")}`,
  ];
}

/** Keeps work that has left the screen: all of it if the user would miss it, or else its columns. */
export function keepEarlier(/** @type {Work} */ work) {
  const [start, ...more] = summaryOf(work);
  if (!work.isOwn || !more.length) return keepColumns(work.settings.tokenizers ?? []);
  add(work);
  notice("replaced", `Kept under Earlier work. ${start}`);
}

/** Keeps columns that were just replaced, unless a first visit has them anyway. */
export function keepColumns(/** @type {string[]} */ tokenizers) {
  const atHand = [[], config.defaults, config.launched, state.tokenizers].map(String);
  if (atHand.includes(String(tokenizers))) return;
  add({ text: "", cursor: 0, settings: { tokenizers }, isOwn: false });
}

/** What the user wrote in some work, without the columns and switches. */
function writtenIn(/** @type {Work} */ work) {
  const contents = contentsOf(work);
  const texts = ownInputs(contents).map((input) => textsOf(contents, input));
  return JSON.stringify([texts, contents.templates]);
}

/** Keeps the work of a closed tab, except what is in the list or in `present` already. */
export function keepClosed(/** @type {Work[]} */ works, /** @type {Work[]} */ present) {
  const blank = { text: "", cursor: 0, settings: {}, isOwn: false };
  const known = new Set([blank, ...present, ...earlier].map(writtenIn));
  const missing = works.filter((work) => work.isOwn && !known.has(writtenIn(work)));
  if (!missing.length) return;
  setEarlier([...missing, ...earlier].sort((a, b) => (a.time ?? 0) - (b.time ?? 0)));
  notice("replaced", "What you wrote in a tab that is now closed is under Earlier work.");
}

/** What tells apart entries that start alike: the file's name, the size and the time. */
function marksOf(/** @type {Work} */ work) {
  const contents = contentsOf(work);
  const [input] = ownInputs(contents);
  const files = input === "sides" ? contents.sides.map(({ file }) => file) : [work.file?.name];
  const size = input && plural(new Blob(textsOf(contents, input)).size, "byte");
  const style = /** @type {const} */ ({ dateStyle: "medium", timeStyle: "medium" });
  const time = work.time && new Date(work.time).toLocaleString(undefined, style);
  return [...files, size, time].filter(Boolean);
}

function listEarlier() {
  const entry = (/** @type {Work} */ work) => {
    const [title, ...details] = summaryOf(work);
    const element = button(title, () => restoreEarlier(work), {});
    element.append(
      make("span", { class: "quiet small" }, [...marksOf(work), ...details].join(" · ")),
    );
    return make("li", {}, element);
  };
  $("[data-testid=earlier-work]").replaceChildren(...earlier.map(entry).reverse());
  $("#earlier", "dialog").showModal();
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
  onAction({ keepDetour, earlierWork: listEarlier });
}
