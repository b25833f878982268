// Earlier work: the list of what has left the screen, or was in a tab that is closed.

import { $, button, make, notice, plural } from "../core/dom.js";
import { completed } from "../core/settings.js";
import { config, state } from "../core/state.js";
import { INPUTS, ownInputs, quoted, textsOf } from "../inputs/contents.js";
import { changed } from "./saving.js";

/** @typedef {import("./work.js").Work} Work */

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
export const isSame = (a, b) =>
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

/** Opens the list. The entry that is chosen leaves it. */
export function chooseEarlier(/** @type {(work: Work) => void} */ onChoice) {
  const entry = (/** @type {Work} */ work) => {
    const choose = () => {
      $("#earlier", "dialog").close();
      notice("replaced");
      setEarlier(earlier.filter((other) => other !== work));
      onChoice(work);
    };
    const [title, ...details] = summaryOf(work);
    const element = button(title, choose, {});
    element.append(
      make("span", { class: "quiet small" }, [...marksOf(work), ...details].join(" · ")),
    );
    return make("li", {}, element);
  };
  $("[data-testid=earlier-work]").replaceChildren(...earlier.map(entry).reverse());
  $("#earlier", "dialog").showModal();
}
