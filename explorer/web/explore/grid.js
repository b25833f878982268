// The grid of tokens. Only the rows near the screen exist, between two spacers.

import { $, all, make } from "../core/dom.js";

const ROW_PX = 22;
// Browsers cannot scroll an element much taller than this.
const MAX_HEIGHT_PX = 8_000_000;
// Rows are drawn this far below the screen, so that a small scroll finds them.
const SPARE_PX = 5 * ROW_PX;

/** @typedef {{row: number, line: number | null, cells: [key: string, start: number, low: number][]}} Row */
/**
 * @typedef {object} Window
 * @property {number} total
 * @property {number} anchor
 * @property {number | null} revealed
 * @property {Row[]} rows
 * @property {Record<string, [html: string, elements: number]>} cells
 */

/** @type {Map<string, [html: string, elements: number]>} The cells that the server need not send. */
export let cache = new Map();
/** @type {Map<number, HTMLElement>} */
let drawn = new Map();
let [first, total, unit] = [0, 0, ROW_PX];
let [measuredAt, atEnd] = [0, false];
let place = { row: 0, shift: 0 };

/** An element's offset from the first spacer, which is where `scrollTop` counts from. */
const topOf = (/** @type {HTMLElement} */ element) => element.offsetTop - $("#above").offsetTop;
/** The height of what stays in place above and below the rows. */
export const coveredHeight = () => $("#heads").offsetHeight + $("#odds").offsetHeight;
const visibleHeight = () => $("#grid").clientHeight - coveredHeight();

/** The top visible row, and how far it is scrolled out. A hidden grid keeps its last place. */
function measure() {
  const { scrollTop, scrollHeight, clientHeight } = $("#grid");
  if (!clientHeight) return place;
  measuredAt = scrollTop;
  atEnd = scrollTop > 0 && scrollTop + clientHeight >= scrollHeight - 2;
  const after = first + drawn.size;
  const beyond = scrollTop - topOf($("#below"));
  let row = Math.floor(scrollTop / unit);
  let shift = 0;
  if (atEnd && after < total) row = total - 1;
  else if (beyond >= 0) row = after + Math.floor(beyond / unit);
  else {
    for (const [index, element] of drawn) {
      if (topOf(element) <= scrollTop) [row, shift] = [index, scrollTop - topOf(element)];
    }
  }
  place = { row: Math.max(Math.min(row, total - 1), 0), shift };
  return place;
}

/** @type {ReturnType<typeof measureViewport> | null} Measuring forces a layout. */
let cachedViewport = null;

/** The rows to ask the server for, and the cells that it need not send. */
export function viewport() {
  cachedViewport ??= measureViewport();
  return cachedViewport;
}

function measureViewport() {
  const { row } = measure();
  const height = Math.max(visibleHeight(), 300);
  const bottom = $("#grid").scrollTop + height;
  const visible = [...drawn].filter(([n, e]) => n >= row && topOf(e) + e.offsetHeight <= bottom);
  const spare = Math.max(Math.floor((bottom - topOf($("#below"))) / ROW_PX), 0);
  const usualRow = Math.max($("#rows").offsetHeight / (drawn.size || 1), ROW_PX);
  // Rows may wrap, so those that are drawn now are a better guess than as many as would fit.
  const expected = visible.length ? visible.length + spare : Math.floor(height / usualRow);
  // After a jump, every row is new and slow to draw.
  const beyond = Math.max(Math.round(SPARE_PX / usualRow), visible.length ? 3 : 1);
  return {
    row,
    rows: Math.min(Math.min(expected, Math.ceil(height / ROW_PX)) + beyond, 120),
    in_sight: Math.max(visible.length + (first + drawn.size >= total ? spare : 0), 1),
    elements: Math.round(Math.min(Math.max(($("#grid").clientWidth * height) / 350, 1800), 3400)),
    have: Object.fromEntries([...cache].map(([key, [, elements]]) => [key, elements])),
  };
}

/** Whether the user has scrolled far enough from this row to need others. */
export function hasScrolledFrom(/** @type {number} */ asked) {
  cachedViewport = null;
  const { row } = measure();
  return Math.abs(row - asked) > 2 || (row !== asked && (needsMoreRows() || row < first));
}

/** Whether the drawn rows end before the screen does. */
export const needsMoreRows = () =>
  first + drawn.size < total && topOf($("#below")) < $("#grid").scrollTop + visibleHeight();

/** Records a scroll that no event has reported yet. Call it before anything is redrawn. */
export function notePlace() {
  if ($("#grid").scrollTop !== measuredAt) measure();
}

/**
 * @param {Window} window
 * @param {number} asked the top row when it was requested
 * @param {typeof cache} had the cache at that time, which another reply may have replaced since
 */
export function draw(window, asked, had) {
  const jumped = window.revealed !== null && window.anchor !== asked;
  const { row, shift } = jumped ? { row: window.anchor, shift: 0 } : place;
  const before = drawn;
  [cache, drawn] = [new Map(), new Map()];
  for (const { row: index, line, cells } of window.rows) {
    let element = before.get(index);
    if (element?.children.length !== cells.length + 1) {
      const blank = cells.map(() => make("div", { class: "cell" }));
      element = make("div", { class: "row-of-cells" }, make("div", { class: "line" }), ...blank);
    }
    const [label, ...boxes] = /** @type {HTMLElement[]} */ ([...element.children]);
    if (label.textContent !== String(line ?? "")) label.textContent = String(line ?? "");
    cells.forEach(([key, start, low], column) => {
      const cell = window.cells[key] ?? had.get(key) ?? ["", 0];
      cache.set(key, cell);
      if (keys.get(boxes[column]) !== key) boxes[column].innerHTML = cell[0];
      keys.set(boxes[column], key);
      origins.set(boxes[column], { column, start, low });
    });
    drawn.set(index, element);
  }
  arrange([...drawn.values()]);

  [first, total] = [window.rows[0].row, window.total];
  unit = Math.min(ROW_PX, MAX_HEIGHT_PX / total);
  $("#above").style.height = `${first * unit}px`;
  $("#below").style.height = `${(total - first - drawn.size) * unit}px`;
  scrollTo(Math.min(row, total - 1), shift, window.revealed);
  cachedViewport = measureViewport();
}

/** Puts the rows in the DOM. Those already there are not moved, which spares their layout. */
function arrange(/** @type {HTMLElement[]} */ rows) {
  const parent = $("#rows");
  for (const old of all(":scope > *", parent)) if (!rows.includes(old)) old.remove();
  rows.forEach((row, index) => {
    if (parent.children[index] !== row) parent.insertBefore(row, parent.children[index] ?? null);
  });
}

/** @param {number} row @param {number} shift @param {number | null} revealed */
function scrollTo(row, shift, revealed) {
  place = { row, shift };
  const grid = $("#grid");
  const element = drawn.get(row);
  const estimate =
    row < first ? row * unit : topOf($("#below")) + (row - first - drawn.size) * unit;
  let top = element ? topOf(element) + shift : estimate;
  // Drawn rows are taller than the spacer that they replace, which must not push the end away.
  if (atEnd && revealed === null) top = grid.scrollHeight;
  const target = drawn.get(revealed ?? -1);
  if (target) {
    const least = topOf(target) + target.offsetHeight - visibleHeight();
    top = Math.min(Math.max(top, least), topOf(target));
  }
  if (Math.abs(grid.scrollTop - top) >= 1) grid.scrollTop = top;
}

/** Restores the scroll position, which the browser resets when the tab is hidden. */
export function restorePlace() {
  cachedViewport = null;
  scrollTo(place.row, place.shift, null);
}

/** The top visible row, and how many rows there are. */
export const currentPlace = () => ({ row: place.row, total });

export function scrollToRow(/** @type {number} */ row) {
  [cachedViewport, atEnd] = [null, false];
  scrollTo(row, 0, null);
}

/** How far a page key scrolls: a screen, less one row to read on from. */
export const pageHeight = () => Math.max(visibleHeight() - ROW_PX, ROW_PX);

/** Scrolls by some pixels, but not past the drawn rows. @returns {number} how far it went */
export function scrollWithinDrawn(/** @type {number} */ pixels) {
  const [grid, before] = [$("#grid"), $("#grid").scrollTop];
  grid.scrollTop = Math.min(Math.max(before + pixels, topOf($("#rows"))), topOf($("#below")));
  cachedViewport = null;
  return grid.scrollTop - before;
}

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();
/** @type {WeakMap<Element, {column: number, start: number, low: number}>} */
const origins = new WeakMap();

/** Where a drawn token or gap is. A gap has no index. */
export function locate(/** @type {HTMLElement} */ token) {
  const { column = 0, start = 0, low = 0 } = origins.get(token.closest(".cell") ?? token) ?? {};
  const { s, e, n } = token.dataset;
  const index = n === undefined ? null : low + Number(n);
  return { column, start: start + Number(s), end: start + Number(e), index };
}

/**
 * Gives a CSS class to exactly the tokens that pass a test.
 * @param {string} name
 * @param {((where: ReturnType<typeof locate>, token: HTMLElement) => unknown) | null} test
 */
export function highlight(name, test) {
  for (const token of all(test ? "#rows .t" : `#rows .${name}`)) {
    token.classList.toggle(name, Boolean(test?.(locate(token), token)));
  }
}
