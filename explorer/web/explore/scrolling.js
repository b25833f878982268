// Scrolls the grid by keyboard, and restores its place after a reload.

import { $, attempt } from "../core/dom.js";
import { keep } from "../saving/saving.js";
import * as grid from "./grid.js";
import { events, refresh } from "./viewer.js";

/** @type {Record<string, number>} By screens. */
const KEYS = { PageUp: -1, PageDown: 1, " ": 1, Home: -Infinity, End: Infinity };
// Each key must start from where the last one ended.
let queue = Promise.resolve();
/** @type {ReturnType<typeof grid.currentPlace> | null} */
let saved = null;

/** A row's height is known only once it is drawn, so this goes no further at a time than that. */
async function scrollScreens(/** @type {number} */ screens) {
  if (!Number.isFinite(screens)) return $("#grid").scrollTo({ top: screens < 0 ? 0 : 1e9 });
  let pixels = screens * grid.pageHeight();
  while (Math.abs(pixels) >= 1) {
    const moved = grid.scrollWithinDrawn(pixels);
    if (!moved) return;
    pixels -= moved;
    await refresh();
  }
}

export function connectScrolling() {
  $("#grid").addEventListener("keydown", (event) => {
    if (!(event.key in KEYS) || (event.key === " " && event.target !== $("#grid"))) return;
    event.preventDefault();
    const screens = event.key === " " && event.shiftKey ? -1 : KEYS[event.key];
    queue = queue.then(() => attempt(() => scrollScreens(screens)));
  });
  events.addEventListener("drawn", () => {
    // With another number of rows, the input is not the saved one, or is not encoded yet.
    if (saved?.total !== grid.currentPlace().total) return;
    grid.scrollToRow(saved.row);
    saved = null;
    refresh();
  });
  events.addEventListener("settled", () => {
    saved = null;
  });
  keep({
    read: () => ({ place: JSON.stringify(saved ?? grid.currentPlace()) }),
    restore: ({ place = "null" }) => {
      saved = JSON.parse(place);
    },
  });
}
