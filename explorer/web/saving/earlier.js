// Earlier work: the list of what a link, an opened file or other earlier work has replaced.

import { $, button, make, notice, onAction } from "../core/dom.js";
import { completed } from "../core/settings.js";
import { config, state, update } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import { INPUTS, ownInputs, quoted } from "../inputs/contents.js";
import { changed } from "./saving.js";
import { endDetour, focusInput, replaceWork } from "./work.js";

/** @typedef {import("./work.js").Work} Work */

const [MOST_WORKS, MOST_COLUMN_SETS] = [20, 5];
// Five of the longest texts. All of the list is written whenever it changes.
const MOST_CHARACTERS = 25 * 2 ** 20;

/** @type {Work[]} The latest last. */
let works = [];
/** @type {string[][]} Columns that were replaced while the text stayed, the latest last. */
let columnSets = [];
// The works in JSON, made once for each change: they may be megabytes.
let stored = "[]";

/** @param {Work} a @param {Work} b */
export const isSame = (a, b) =>
  a.text === b.text &&
  JSON.stringify(completed(a.settings)) === JSON.stringify(completed(b.settings));

const columnsOf = (/** @type {string[]} */ names) => `Columns: ${names.join(", ")}`;

/** Lines that tell work apart, the first quoting its start. None if nothing in it is the user's. */
export function summaryOf(/** @type {Work} */ { text, settings }) {
  const contents = { ...completed(settings), text };
  const [first, ...others] = ownInputs(contents);
  const lines = [
    ...(first ? [quoted(contents, first)] : []),
    ...others.map((input) => `Also ${INPUTS[input]}`),
    ...Object.keys(contents.templates).map((name) => `Edited template of ${name}`),
  ];
  return lines.length ? [...lines, columnsOf(contents.tokenizers)] : [];
}

/** @param {Work[]} newWorks @param {string[][]} newSets */
export function setEarlier(newWorks, newSets) {
  if (newWorks !== works) {
    works = newWorks.slice(-MOST_WORKS);
    const size = () => works.reduce((sum, { text }) => sum + text.length, 0);
    while (works.length > 1 && size() > MOST_CHARACTERS) works.shift();
    stored = JSON.stringify(works);
  }
  columnSets = newSets.slice(-MOST_COLUMN_SETS);
  $("#earlier-button").hidden = !hasEarlier();
  changed({ large: true });
}

/** Adds work to the list, and says whether it held an input to keep. */
export function keepEarlier(/** @type {Work} */ work) {
  const hasInput = summaryOf(work).length > 0;
  if (hasInput) setEarlier([...works.filter((other) => !isSame(other, work)), work], columnSets);
  else keepColumns(work.settings.tokenizers ?? []);
  return hasInput;
}

/** Adds columns that were just replaced to the list, unless a first visit has them anyway. */
export function keepColumns(/** @type {string[]} */ names) {
  const differ = (/** @type {string[]} */ other) => String(other) !== String(names);
  if (![[], config.defaults, config.launched, state.tokenizers].every(differ)) return;
  setEarlier(works, [...columnSets.filter(differ), names]);
}

function restoreWork(/** @type {Work} */ work) {
  setEarlier(
    works.filter((other) => other !== work),
    columnSets,
  );
  replaceWork(work.text, { ...work.settings, lesson: 0 }, { cursor: work.cursor });
}

function restoreColumns(/** @type {string[]} */ names) {
  setEarlier(
    works,
    columnSets.filter((other) => other !== names),
  );
  endDetour();
  const replaced = state.tokenizers;
  update({ tokenizers: names });
  keepColumns(replaced);
}

/** @param {string[]} lines @param {() => void} restore */
function entry([title, ...details], restore) {
  const choose = () => {
    $("#earlier", "dialog").close();
    notice("replaced");
    restore();
    showExplore();
    // Gradio shows the tab at the next frame.
    requestAnimationFrame(focusInput);
  };
  const element = button(title, choose, {});
  element.append(make("span", { class: "quiet small" }, details.join(" · ")));
  return make("li", {}, element);
}

function openList() {
  const entries = [
    ...columnSets.map((names) => entry([columnsOf(names)], () => restoreColumns(names))),
    ...works.map((work) => entry(summaryOf(work), () => restoreWork(work))),
  ];
  $("[data-testid=earlier-work]").replaceChildren(...entries.reverse());
  $("#earlier", "dialog").showModal();
}

export const hasEarlier = () => works.length + columnSets.length > 0;

export const earlierParts = () => ({ earlier: stored, earlierColumns: JSON.stringify(columnSets) });

/** Puts saved entries before those in the list. @type {typeof setEarlier} */
export function restoreEarlier(savedWorks, savedSets) {
  const withInput = savedWorks.filter((work) => summaryOf(work).length);
  setEarlier([...withInput, ...works], [...savedSets, ...columnSets]);
}

onAction({ earlierWork: openList });
