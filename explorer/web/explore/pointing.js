// Choosing tokens by hover, click, arrow keys and jumps, and opening the inspector on one.

import { commonPrefix, commonSuffix } from "../core/common_ends.js";
import {
  $,
  all,
  attempt,
  closest,
  copy,
  inTurn,
  notice,
  number,
  onAction,
  save,
} from "../core/dom.js";
import { state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { columnNames } from "../inputs/inputs.js";
import { showMerges } from "../inspector/merges.js";
import { highlight, locate, restorePlace } from "./grid.js";
import { showPlace } from "./headers.js";
import { ask, drawnFrom, events, isUpToDate, refresh } from "./viewer.js";

/** @type {{name: string, index: number, start: number, end: number} | null} */
let chosen = null;
/** @type {{start: number, end: number} | null} A gap, a difference or a finding. */
let range = null;
let scrollToChosen = false;
// Escape, an edit or a change of columns also dismisses a token whose reply is still on its way.
let dismissals = 0;
// Keys may come faster than replies, and each must start from where the last one ended.
const enqueue = inTurn();

/** @typedef {{start: number, end: number}} Span */
export const overlap = (/** @type {Span} */ a, /** @type {Span} */ b) =>
  a.start < b.end && b.start < a.end;

function paint() {
  const column = columnNames().indexOf(chosen?.name ?? "");
  const [token, span] = [chosen, range ?? (state.mode === "text" ? chosen : null)];
  highlight("chosen", token && ((where) => where.column === column && where.index === token.index));
  highlight("lit", span && ((where) => overlap(where, span)));
}

/**
 * @param {string} name
 * @param {{index: number} | {offset: number}} which
 * @param {{isVisible?: boolean}} [options] do not scroll to a token that is visible
 */
export async function inspect(name, which, { isVisible = false } = {}) {
  const asked = dismissals;
  const { index, start, end, html } = await ask("inspect", { name, ...which });
  if (asked !== dismissals) return;
  // Opening the inspector narrows the grid, which may push the token out of sight.
  scrollToChosen = !isVisible || Boolean($("#inspector").hidden);
  [chosen, range] = [{ name, index, start, end }, null];
  $("#inspector").innerHTML = html;
  [$("#inspector").hidden, $("#key .hint").hidden] = [false, true];
  showPlace(null);
  showMerges();
  // If the user has gone back to typing, their next key must not replace the token.
  if (state.mode === "text" && !$("#editor").matches(":focus-within")) editor.select(start, end);
  paint();
  if (scrollToChosen) {
    restorePlace();
    await refresh(start, name);
  }
  const bottom = document.querySelector("#rows .chosen")?.getBoundingClientRect().bottom ?? 0;
  $("#inspector").classList.toggle("high", bottom > innerHeight / 2 && bottom < innerHeight);
}

/** Redraws an open inspector, when there is more to say of its token. */
export const inspectAgain = () =>
  attempt(() => chosen && inspect(chosen.name, { index: chosen.index }, { isVisible: true }));

/** @param {number} start @param {number} end @param {string} [name] the column that it is in */
function showRange(start, end, name) {
  range = { start, end };
  if (state.mode === "text") editor.select(start, end);
  return refresh(start, name);
}

/** Where these bytes of an earlier text are in the editor now. Null if an edit has touched them. */
function followed(/** @type {Span} */ { start, end }, /** @type {Uint8Array} */ old) {
  const now = editor.bytes();
  const prefix = commonPrefix(old, now);
  if (end <= prefix) return { start, end };
  const shift = now.length - old.length;
  const isAfter = start >= old.length - commonSuffix(old, now, prefix);
  return isAfter ? { start: start + shift, end: end + shift } : null;
}

/** What choosing a drawn token or gap does. Its row may be older than the input by then. */
function choiceOf(/** @type {HTMLElement} */ token) {
  const [where, from] = [locate(token), drawnFrom];
  const name = from.names[where.column];
  // A preview does not know its tokens' indexes.
  const isExact = isUpToDate() && all("[data-testid=token-count]")[where.column].dataset.count;
  return async () => {
    if (!columnNames().includes(name)) return;
    if (isExact && where.index !== null && isUpToDate() && drawnFrom.revision === from.revision)
      return inspect(name, { index: where.index }, { isVisible: true });
    if (from.text && state.mode === "text") {
      const span = followed(where, from.text);
      if (span && where.index === null) return showRange(span.start, span.end);
      return span && inspect(name, { offset: span.start }, { isVisible: true });
    }
    // Here each column has a text of its own. A cell that is the same there keeps its elements.
    await refresh();
    const now = locate(token);
    if (!token.isConnected || !isUpToDate() || columnNames()[now.column] !== name) return;
    if (now.index === null) return showRange(now.start, now.end);
    return inspect(name, { index: now.index }, { isVisible: true });
  };
}

/** The tokens that can be seen, from the top. */
function tokensInSight() {
  const [top, bottom] = ["#heads", "#grid"].map((part) => $(part).getBoundingClientRect().bottom);
  return all("#rows [data-kind]").filter((token) => {
    const box = token.getBoundingClientRect();
    return box.bottom > top + 2 && box.top < bottom;
  });
}

function close() {
  dismissals++;
  if (!chosen && !range) return;
  [chosen, range] = [null, null];
  [$("#inspector").hidden, $("#key .hint").hidden] = [true, false];
  showPlace(null);
  paint();
}

function hover(/** @type {MouseEvent} */ event) {
  const token = closest(event, ".t");
  if (!token) return paint();
  const here = locate(token);
  // In the other modes each column has a text of its own.
  const comparable = (/** @type {number} */ column) =>
    state.mode === "text" || column === here.column;
  highlight(
    "lit",
    (where, other) => other === token || (comparable(where.column) && overlap(where, here)),
  );
}

async function move(/** @type {KeyboardEvent} */ { key, shiftKey }) {
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  if (!chosen) {
    const [first] = tokensInSight();
    return first && choiceOf(first)();
  }
  const { name, index, start } = chosen;
  const column = columnNames().indexOf(name);
  if (key === "ArrowLeft" || key === "ArrowRight") {
    if (shiftKey) return inspect(columnNames()[column + step] ?? name, { offset: start });
    return inspect(name, { index: index + step });
  }
  const from = document.querySelector("#rows .chosen")?.getBoundingClientRect();
  if (!from) return inspect(name, { index });
  const distance = (/** @type {HTMLElement} */ token) => {
    const { top, left } = token.getBoundingClientRect();
    return (top - from.top) * step < 8
      ? Infinity
      : Math.abs(top - from.top) * 100 + Math.abs(left - from.left);
  };
  const tokens = all("#rows [data-kind]").map((token) => ({ token, ...locate(token) }));
  const others = tokens.filter(
    (t) => t.column === column && t.index !== index && distance(t.token) < Infinity,
  );
  const [next] = others.sort((a, b) => distance(a.token) - distance(b.token));
  return inspect(name, { index: next?.index ?? index });
}

/**
 * Goes to the next place of some kind: from the chosen one if it is in sight, else from the top row.
 * @param {string} name @param {string} look @param {boolean} backward
 */
async function seek(name, look, backward) {
  await refresh();
  const column = state.mode === "text" ? null : columnNames().indexOf(name);
  const seen = tokensInSight()
    .map(locate)
    .filter((where) => (column ?? where.column) === where.column);
  const top = seen.length ? Math.min(...seen.map(({ start }) => start)) : 0;
  const bottom = Math.max(...seen.map(({ end }) => end));
  const last = range ?? chosen;
  const isInSight = last && last.end >= top && last.start <= bottom;
  const place = isInSight
    ? { offset: last.start, inclusive: false }
    : { offset: top, inclusive: true };
  const index = isInSight && last === chosen && chosen.name === name ? chosen.index : null;
  const found = await ask("seek", { name, look, backward, ...place, index });
  if ("index" in found) await inspect(name, { index: found.index });
  else if ("start" in found) await showRange(found.start, found.end, name);
  if ("number" in found)
    showPlace({ name, look, words: `${number(found.number)} of ${number(found.of)}` });
}

export function connectPointing() {
  $("#rows").addEventListener("mouseover", hover);
  $("#rows").addEventListener("mouseleave", paint);
  // A click on a token may narrow the grid, so that a double click would end on something else.
  const ignoreRepeat = (/** @type {MouseEvent} */ event) =>
    event.detail > 1 &&
    !closest(event, "[data-do=seek], [data-do=appendToken]") &&
    event.stopPropagation();
  $("#grid").addEventListener("click", ignoreRepeat, true);
  $("#rows").addEventListener("click", (event) => {
    const token = closest(event, ".t") ?? closest(event, ".cluster")?.querySelector(".t");
    if (token) enqueue(choiceOf(/** @type {HTMLElement} */ (token)));
  });
  $("#inspector").addEventListener("keydown", ({ key }) => key === "Escape" && close());
  $("#grid").addEventListener("keydown", (event) => {
    if (event.key === "Escape") close();
    if (!event.key.startsWith("Arrow") || event.target !== $("#grid")) return;
    event.preventDefault();
    enqueue(() => move(event));
  });
  events.addEventListener("input", close);
  events.addEventListener("drawn", () => {
    if (!chosen && !range) return;
    paint();
    const token = scrollToChosen && document.querySelector("#rows .chosen");
    if (!token) return;
    scrollToChosen = false;
    const [box, frame] = [token.getBoundingClientRect(), $("#grid").getBoundingClientRect()];
    if (box.left < frame.left || box.right > frame.right)
      $("#grid").scrollLeft += box.left - frame.left - 40;
  });
  watch(["tokenizers"], close);
  // "The ids are on the clipboard" holds only until the ids or the clipboard may have changed.
  events.addEventListener("input", () => notice("copied"));
  for (const type of ["copy", "cut", "blur"]) addEventListener(type, () => notice("copied"));
  onAction({
    inspect: ({ name = "", index }) => isUpToDate() && inspect(name, { index: Number(index) }),
    seek: ({ name = "", look = "" }) => enqueue(() => seek(name, look, false)),
    difference: (data) => enqueue(() => seek("", "difference", "backward" in data)),
    showSpan: ({ start, end }) => showRange(Number(start), Number(end)),
    closeInspector: () => {
      close();
      $("#grid").focus({ preventScroll: true });
    },
    copyIds: async ({ name = "" }) => {
      const { text } = await ask("export", { tokenizers: [name], format: "ids" });
      if (await copy(text)) notice("copied", `The ids of ${name} are on the clipboard.`);
      else save("ids.txt", text);
    },
    moreOptions: (_, element) => {
      element.ariaExpanded = String($("#viewer .switches").classList.toggle("open"));
    },
    legend: (_, element) =>
      element.setAttribute("aria-expanded", String($("#key").classList.toggle("open"))),
  });
}
