// Choosing tokens by hover, click, arrow keys and jumps, and opening the inspector on one.

import { $, all, attempt, closest, copy, notice, number, onAction, save } from "../core/dom.js";
import { state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { showMerges } from "../inspector/merges.js";
import { highlight, locate, restorePlace } from "./grid.js";
import { showPlace } from "./headers.js";
import { connectScrolling } from "./scrolling.js";
import { columnNames } from "./two_texts.js";
import { ask, events, refresh } from "./viewer.js";

/** @type {{name: string, index: number, start: number, end: number} | null} */
let chosen = null;
/** @type {{start: number, end: number} | null} A gap, a difference or a finding. */
let range = null;
let scrollToChosen = false;
// How often Escape was pressed. It also dismisses a token whose reply is still on its way.
let escapes = 0;
// Keys may come faster than replies, and each must start from where the last one ended.
let queue = Promise.resolve();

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
  const asked = escapes;
  const { index, start, end, html } = await ask("inspect", { name, ...which });
  if (asked !== escapes) return;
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

/** @param {number} start @param {number} end @param {string} [name] the column that it is in */
function showRange(start, end, name) {
  range = { start, end };
  if (state.mode === "text") editor.select(start, end);
  refresh(start, name);
}

function close() {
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
  const tokens = all("#rows [data-kind]").map((token) => ({ token, ...locate(token) }));
  if (!chosen) {
    const top = $("#heads").getBoundingClientRect().bottom;
    const start = tokens.find(({ token }) => token.getBoundingClientRect().top >= top);
    return start && inspect(columnNames()[start.column], { index: start.index ?? 0 });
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
  const others = tokens.filter(
    (t) => t.column === column && t.index !== index && distance(t.token) < Infinity,
  );
  const [next] = others.sort((a, b) => distance(a.token) - distance(b.token));
  return inspect(name, { index: next?.index ?? index });
}

/** @param {string} name @param {string} look @param {boolean} backward */
async function seek(name, look, backward) {
  const byOffset = ["dropped", "lost", "difference"].includes(look);
  const after = byOffset ? range?.start : chosen?.name === name ? chosen.index : undefined;
  const found = await ask("seek", { name, look, backward, after: after ?? -1 });
  if ("index" in found) await inspect(name, { index: found.index });
  else if ("start" in found) showRange(found.start, found.end, name);
  if ("number" in found)
    showPlace({ name, look, words: `${number(found.number)} of ${number(found.of)}` });
}

export function connectPointing() {
  connectScrolling();
  const enqueue = (/** @type {() => unknown} */ action) => {
    queue = queue.then(() => attempt(action));
  };
  $("#rows").addEventListener("mouseover", hover);
  $("#rows").addEventListener("mouseleave", paint);
  // A click on a token may narrow the grid, so that a double click would end on something else.
  const ignoreRepeat = (/** @type {MouseEvent} */ event) =>
    event.detail > 1 && !closest(event, "[data-do=seek]") && event.stopPropagation();
  $("#grid").addEventListener("click", ignoreRepeat, true);
  $("#rows").addEventListener("click", (event) => {
    const token = closest(event, ".t") ?? closest(event, ".cluster")?.querySelector(".t");
    if (!token) return;
    const { column, index, start, end } = locate(/** @type {HTMLElement} */ (token));
    if (index === null) return showRange(start, end);
    const name = columnNames()[column];
    // A preview does not know its tokens' indexes.
    const exact = all("[data-testid=token-count]")[column].dataset.count;
    enqueue(() => inspect(name, exact ? { index } : { offset: start }, { isVisible: true }));
  });
  $("#inspector").addEventListener("keydown", ({ key }) => key === "Escape" && close());
  $("#grid").addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      escapes++;
      close();
    }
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
  onAction({
    inspect: ({ name = "", index }) => inspect(name, { index: Number(index) }),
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
