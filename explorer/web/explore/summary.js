// The lines above the grid that compare its columns.

import { $, make, morphChildren, number } from "../core/dom.js";

/** @typedef {{summary: string, cause: string, name?: string, index?: number}} Parting */
/** @typedef {{agreement?: number, differences?: number, parting?: Parting}} Summary */

export function drawSummary(/** @type {Summary} */ { agreement, differences = 0, parting }) {
  $("#stepper").hidden = agreement === undefined;
  if (agreement !== undefined) {
    const places = `${number(differences)} ${differences === 1 ? "place" : "places"}`;
    $("#agreement").textContent =
      `${Math.floor(100 * agreement)}% of boundaries agree; they differ in ${places}`;
  }
  morphChildren($("#parting"), make("p", {}, ...(parting ? sentences(parting) : [])));
}

function sentences(/** @type {Parting} */ { summary, cause, name, index }) {
  const said = [`${summary} `, make("b", {}, cause), " "];
  if (!name) return said;
  const jump = { "data-do": "inspect", "data-name": name, "data-index": String(index) };
  const label = "Go to the first difference";
  return [...said, make("button", { type: "button", class: "link", ...jump }, label)];
}
