// The Files tab: its downloads, and the ways from a file into Explore.

import { attempt, closest, onAction, save } from "../core/dom.js";
import { call } from "../core/server.js";
import { outdateTabs } from "../core/tabs.js";
import { explore } from "../editor/texts.js";

const openFile = async (/** @type {string=} */ name) =>
  explore((await call("file", { name })).text);

/** Gradio's plot has no click event, and makes its element anew for each figure. */
function listenToChart(/** @type {Event} */ event) {
  const chart = /** @type {any} */ (closest(event, "#files-chart .js-plotly-plot"));
  if (!chart?.on) return;
  for (const type of ["plotly_click", "plotly_treemapclick"]) chart.removeAllListeners(type);
  const clicked = (/** @type {any} */ { points: [point] }) => {
    if (point.customdata) attempt(() => openFile(point.customdata));
    // For a folder, the treemap zooms in as usual.
    return !point.customdata;
  };
  chart.on(chart.data[0].type === "treemap" ? "plotly_treemapclick" : "plotly_click", clicked);
}

export function connectFiles() {
  for (const type of ["pointerover", "pointerdown"])
    document.addEventListener(type, listenToChart, true);
  onAction({
    recount: () => outdateTabs("files"),
    openFile: ({ file }) => openFile(file),
    download: async ({ what = "" }) => save(what, (await call("counts", { what })).text),
  });
}
