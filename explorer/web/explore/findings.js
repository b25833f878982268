// Findings about the text: listed under the grid, and underlined where they apply.

import { $, all } from "../core/dom.js";
import { state } from "../core/state.js";
import { highlight } from "./grid.js";
import { addOverlay } from "./overlay.js";
import { overlap } from "./pointing.js";
import { connectSyntax } from "./syntax.js";
import { ask } from "./viewer.js";

/** @typedef {Record<string, [start: number, end: number, message: string][]>} Marks by column */

function show(/** @type {{html: string, marks: Marks} | null} */ reply) {
  // After a scroll the list is there already, and its opened findings must stay open.
  if (!reply || !$("#findings").firstChild) $("#findings").innerHTML = reply?.html ?? "";
  for (const token of all("#rows .flagged")) token.removeAttribute("title");
  if (!reply || !Object.keys(reply.marks).length) return highlight("flagged", null);
  highlight("flagged", (where, token) => {
    const own = reply.marks[state.tokenizers[where.column]];
    const mark = own?.find?.(([start, end]) => overlap(where, { start, end }));
    if (mark) token.title = mark[2];
    return mark;
  });
}

export function connectFindings() {
  connectSyntax();
  addOverlay({ keys: ["tokenizers"], pauseMs: 500, fetch: () => ask("findings"), show });
}
