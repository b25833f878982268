// The Train tab: its form starts a job on the server, whose result becomes a column.

import { $, all, attempt, closest, fromBase64, make, notice, onAction, save } from "../core/dom.js";
import { cancelJob, runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { onTabDrawn, outdateTabs, prepared, showExplore } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { changed, keep } from "../saving/saving.js";
import { addColumn } from "../tokenizers/columns.js";
import { keepFiles } from "../tokenizers/user_tokenizers.js";
import { connectForm, readForm } from "./form.js";

/** The last run. The page holds it, so that its downloads outlast the server. */
let last = { report: "", files: /** @type {Record<string, string>} */ ({}) };
const NEW_TOKENS = "new_tokens.json";
/** The tokenizers waiting to be downloaded. The server prepares one at a time. */
const saving = new Set();
let downloads = Promise.resolve();

function showRunning(/** @type {boolean} */ running) {
  for (const start of all("#train-form button[value]")) start.toggleAttribute("disabled", running);
  $("#train-report").classList.toggle("earlier", running);
}

async function train(/** @type {SubmitEvent} */ event) {
  event.preventDefault();
  const text = event.submitter?.getAttribute("value") === "typed" ? editor.text() : null;
  const request = { ...readForm(), text };
  // After a reload, the user's files may still be on their way to the server.
  const start = () => prepared().then(() => call("start_training", request));
  showRunning(true);
  const trained = await runJob("train", start, $("#train-status"));
  showRunning(false);
  if (!trained) return;
  last = trained;
  const files = Object.entries(last.files);
  keepFiles(trained.name, new Map(files.map(([path, text]) => [path, new File([text], path)])));
  showReport();
  changed({ large: true });
  addColumn(trained.name);
  outdateTabs("train");
}

function showReport() {
  if ($("#train-report")) $("#train-report").innerHTML = last.report;
}

/** Only an extension's report is saved: a new tokenizer's steps need the server's memory. */
function keepExtension() {
  const read = () => {
    const newTokens = last.files[NEW_TOKENS] ?? "";
    return { trainReport: newTokens ? last.report : "", newTokens };
  };
  const restore = ({ trainReport = "", newTokens = "" }) => {
    last = { report: trainReport, files: { [NEW_TOKENS]: newTokens } };
    showReport();
  };
  keep({ read, restore, clear: () => restore({}) });
  onTabDrawn("train", "#train-report", () => $("#train-report").firstChild || showReport());
}

async function showStep(by = 0) {
  const slider = $("#train-steps input", "input");
  slider.stepUp(by);
  const number = slider.valueAsNumber;
  const { html } = await call("training_step", { number });
  if (slider.isConnected && slider.valueAsNumber === number) $("#train-step").innerHTML = html;
}

/** Downloads a column as a folder for transformers, which the server checks first. */
async function download(/** @type {string} */ name) {
  const status = make("span", { class: "job" });
  const onDismiss = () => attempt(() => cancelJob("save"));
  notice("saving", `Download of ${name} (× cancels it): `, { action: status, onDismiss });
  const saved = await runJob("save", () => call("start_saving", { name }), status);
  saving.delete(name);
  if (!saved) return;
  const { file, zip, notes } = saved;
  save(file, new Blob([fromBase64(zip)]));
  const done = `${file} holds a folder that AutoTokenizer loads with the same ids.`;
  notice("saving", [done, ...notes].join(" "));
}

export function connectTrain() {
  connectForm();
  keepExtension();
  // Gradio draws a tab only when it is first opened.
  document.addEventListener("submit", (event) => closest(event, "#train-form") && train(event));
  document.addEventListener(
    "input",
    (event) => closest(event, "#train-steps") && attempt(showStep),
  );
  onAction({
    saveTokenizer: ({ name = "" }) => {
      if (!saving.has(name)) downloads = downloads.then(() => attempt(() => download(name)));
      saving.add(name);
    },
    stepTraining: ({ by }) => showStep(Number(by)),
    downloadTrained: ({ file = "" }) => save(file, last.files[file]),
    showTrained: ({ name = "" }) => {
      addColumn(name);
      showExplore();
    },
  });
}
