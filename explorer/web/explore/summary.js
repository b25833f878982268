// The lines above the grid that compare its columns.

import { $, make, morphChildren, plural } from "../core/dom.js";
import { action } from "./header_remarks.js";

/** @typedef {{summary: string, cause: string, name?: string, index?: number}} Divergence */
/** @typedef {{agreement?: number, differences?: number, divergence?: Divergence}} Summary */

export function drawSummary(/** @type {Summary} */ { agreement, differences = 0, divergence }) {
  $("#stepper").hidden = agreement === undefined;
  if (agreement !== undefined) {
    $("#agreement").textContent =
      `${Math.floor(100 * agreement)}% of boundaries agree; they differ in ${plural(differences, "place")}`;
  }
  morphChildren($("#divergence"), make("p", {}, ...(divergence ? sentences(divergence) : [])));
}

function sentences(/** @type {Divergence} */ { summary, cause, name, index }) {
  const parts = [`${summary} `, make("b", {}, cause), " "];
  if (!name) return parts;
  const jump = action("Go to the first difference", "inspect", name, { "data-index": index });
  return [...parts, jump];
}
