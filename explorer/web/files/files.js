// The Files tab: its table, its downloads, and the ways from a file or a record into Explore.

import { $, attempt, closest, make, morphChildren, notice, onAction, save } from "../core/dom.js";
import { call } from "../core/server.js";
import { outdateTabs } from "../core/tabs.js";
import { detour } from "../editor/texts.js";
import { connectAudit, openRow } from "./audit.js";

async function openFile(/** @type {string} */ name) {
  const { text, corpus } = await call("file", { name });
  detour({ text });
  // The topic "failure" is cleared by the next click.
  if (corpus) notice("failure", `This is the first document of ${name}.`);
}

/** @param {string} view as JSON @param {HTMLElement} button */
async function relist(view, button) {
  const fresh = make("div");
  fresh.innerHTML = (await call("listing", { view: JSON.parse(view) })).html;
  const listing = $("#files-table .listing");
  const fromAbove = !listing.contains(button);
  morphChildren(listing, $(".listing", "div", fresh));
  if (fromAbove) listing.scrollIntoView({ behavior: "smooth" });
}

/** Attaches the click handler. Gradio's plot has none, and is rebuilt for each figure. */
function listenToChart(/** @type {Event} */ event) {
  const chart = /** @type {any} */ (closest(event, "#files-chart .js-plotly-plot"));
  if (!chart?.on) return;
  for (const type of ["plotly_click", "plotly_treemapclick"]) chart.removeAllListeners(type);
  const clicked = (/** @type {any} */ { points: [{ customdata: place }] }) => {
    if (Array.isArray(place)) attempt(() => openRow(place[0], place[1], place[2]));
    else if (place) attempt(() => openFile(place));
    // For a folder, the treemap zooms in as usual.
    return !place;
  };
  chart.on(chart.data[0].type === "treemap" ? "plotly_treemapclick" : "plotly_click", clicked);
}

export function connectFiles() {
  connectAudit();
  for (const type of ["pointerover", "pointerdown"])
    document.addEventListener(type, listenToChart, true);
  onAction({
    recount: () => outdateTabs("files"),
    relist: ({ view = "" }, button) => relist(view, button),
    // A name is JSON, because an HTML attribute loses CR.
    openFile: ({ file = "" }) => openFile(JSON.parse(file)),
    download: async ({ what }) => {
      const { name, text } = await call("counts", { what });
      save(name, text);
    },
  });
}
