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
  setEarlier([...earlier.filter((other) => !isSame(other, work)), work]);

/** Lines that tell work apart, the first quoting its start and the last naming its columns. */
function summaryOf(/** @type {Work} */ { text, settings }) {
  const contents = { ...completed(settings), text };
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

function restore(/** @type {Work} */ work) {
  $("#earlier", "dialog").close();
  notice("replaced");
  setEarlier(earlier.filter((other) => other !== work));
  if (work.isOwn) replaceWork(work.text, { ...work.settings, lesson: 0 }, work);
  else {
    endDetour();
    const replaced = state.tokenizers;
    update({ tokenizers: work.settings.tokenizers });
    keepColumns(replaced);
  }
  showExplore();
  // Gradio shows the tab at the next frame.
  requestAnimationFrame(focusInput);
}

function entry(/** @type {Work} */ work) {
  const [title, ...details] = summaryOf(work);
  const element = button(title, () => restore(work), {});
  element.append(make("span", { class: "quiet small" }, details.join(" · ")));
  return make("li", {}, element);
}

onAction({
  earlierWork: () => {
    $("[data-testid=earlier-work]").replaceChildren(...earlier.map(entry).reverse());
    $("#earlier", "dialog").showModal();
  },
});
