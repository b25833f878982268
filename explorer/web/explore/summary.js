// The lines above the grid that compare its columns.

import { $, make, morphChildren, number } from "../core/dom.js";

/** @typedef {{summary: string, cause: string, name?: string, index?: number}} Divergence */
/** @typedef {{agreement?: number, differences?: number, divergence?: Divergence}} Summary */

export function drawSummary(/** @type {Summary} */ { agreement, differences = 0, divergence }) {
  $("#stepper").hidden = agreement === undefined;
  if (agreement !== undefined) {
    const places = `${number(differences)} ${differences === 1 ? "place" : "places"}`;
    $("#agreement").textContent =
      `${Math.floor(100 * agreement)}% of boundaries agree; they differ in ${places}`;
  }
  morphChildren($("#divergence"), make("p", {}, ...(divergence ? sentences(divergence) : [])));
}

function sentences(/** @type {Divergence} */ { summary, cause, name, index }) {
  const parts = [`${summary} `, make("b", {}, cause), " "];
  if (!name) return parts;
  const jump = { "data-do": "inspect", "data-name": name, "data-index": String(index) };
  const label = "Go to the first difference";
  return [...parts, make("button", { type: "button", class: "link", ...jump }, label)];
}
