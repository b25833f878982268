// The Files and Train tabs: their uploads, downloads, and the ways from them into Explore.

import { $, all, attempt, closest, number, onAction, save } from "./dom.js";
import { onDrop } from "./drops.js";
import { sendAgainIfLost } from "./own.js";
import { call, onForgotten, upload } from "./server.js";
import { hooks, outdateTabs, showExplore } from "./tabs.js";
import { explore } from "./texts.js";
import { addColumn } from "./tokenizers.js";

/** @param {HTMLElement} zone @param {string} [source] or else the samples */
function showSource(zone, source) {
  $(":scope > span", "span", zone).textContent =
    `Using ${source ?? "the sample files"}. Drop your own files, folder or zip here.`;
  $("[data-do=useSamples]", "button", zone).hidden = !source;
  outdateTabs(zone.dataset.drop);
}

/** @param {Map<string, File>} files @param {HTMLElement} zone */
async function useFiles(files, zone) {
  await upload(zone.dataset.drop ?? "", files);
  showSource(zone, files.size === 1 ? [...files.keys()][0] : `your ${number(files.size)} files`);
}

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

/** A tokenizer becomes a column as soon as its report appears. */
function adoptTrained() {
  const report = $("[data-trained]");
  const name = report?.dataset.trained;
  if (!name) return;
  delete report.dataset.trained;
  addColumn(name);
  attempt(async () => {
    const { text } = await call("download", { what: "tokenizer.json" });
    sendAgainIfLost(() => upload("tokenizer", new Map([[name, new File([text], name)]])));
  });
}

export function connectCorpora() {
  onDrop({ files: useFiles, train: useFiles });
  onForgotten(() => {
    for (const zone of all("[data-drop=files], [data-drop=train]")) showSource(zone);
  });
  for (const type of ["pointerover", "pointerdown"])
    document.addEventListener(type, listenToChart, true);
  hooks.trained = () => setTimeout(adoptTrained, 100);
  onAction({
    useSamples: async (_, element) => {
      const zone = element.parentElement ?? element;
      await call("forget_files", { name: zone.dataset.drop });
      showSource(zone);
    },
    recount: () => outdateTabs("files"),
    openFile: ({ file }) => openFile(file),
    download: async ({ what = "" }) => save(what, (await call("download", { what })).text),
    showTrained: ({ name = "" }) => {
      addColumn(name);
      showExplore();
    },
  });
}
