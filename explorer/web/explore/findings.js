// Findings about the text: listed under the grid, and underlined where they apply.

import { $, attempt } from "../core/dom.js";
import { state, watch } from "../core/state.js";
import { highlight } from "./grid.js";
import { overlap } from "./pointing.js";
import { connectSyntax } from "./syntax.js";
import { ask, events } from "./viewer.js";

// Findings are fetched only after typing has paused this long.
const PAUSE_MS = 500;

/** @type {Record<string, [start: number, end: number, message: string][]> | null} */
let marks = null;
let timer = 0;

function paint() {
  const current = marks;
  if (!current || !Object.keys(current).length) return;
  highlight("flagged", (where, token) => {
    const own = current[state.tokenizers[where.column]];
    const mark = own?.find?.(([start, end]) => overlap(where, { start, end }));
    if (mark) token.title = mark[2];
    return mark;
  });
}

function clear() {
  clearTimeout(timer);
  [marks, timer] = [null, 0];
  for (const token of document.querySelectorAll("#rows .flagged")) token.removeAttribute("title");
  highlight("flagged", null);
  $("#findings").replaceChildren();
}

async function fetchFindings() {
  const asked = timer;
  const reply = await ask("findings").catch((error) => {
    // So that the findings are fetched again the next time the columns settle.
    if (timer === asked) timer = 0;
    throw error;
  });
  if (timer !== asked) return;
  marks = reply.marks;
  $("#findings").innerHTML = reply.html;
  paint();
}

export function connectFindings() {
  connectSyntax();
  events.addEventListener("input", clear);
  watch(["tokenizers"], clear);
  events.addEventListener("drawn", paint);
  events.addEventListener("settled", () => {
    timer ||= setTimeout(() => attempt(fetchFindings), PAUSE_MS);
  });
}
