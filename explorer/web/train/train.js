// The Train tab: its form starts a job on the server, whose result becomes a column.

import { $, all, attempt, closest, notice, onAction, save } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { outdateTabs, prepared, showExplore } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { addColumn } from "../tokenizers/columns.js";
import { keepFiles } from "../tokenizers/user_tokenizers.js";
import { connectForm, readForm } from "./form.js";

/** The last run's files. The page holds them, so they can be downloaded after a restart. */
let last = { files: /** @type {Record<string, string>} */ ({}), export: "" };
/** The tokenizers whose download is being prepared. */
const saving = new Set();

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
  $("#train-report").innerHTML = trained.report;
  addColumn(trained.name);
  outdateTabs("train");
}

async function showStep(by = 0) {
  const slider = $("#train-steps input", "input");
  slider.stepUp(by);
  const number = slider.valueAsNumber;
  const { html } = await call("training_step", { number });
  if (slider.isConnected && slider.valueAsNumber === number) $("#train-step").innerHTML = html;
}

/** Downloads a column as a folder for transformers, which the server checks first. */
async function saveTokenizer(/** @type {DOMStringMap} */ { name }) {
  if (saving.has(name)) return;
  saving.add(name);
  notice("saving", `Checking ${name} with transformers. A large vocabulary takes half a minute…`);
  try {
    const { file, zip, notes } = await call("save_tokenizer", { name });
    save(file, new Blob([Uint8Array.from(atob(zip), (letter) => letter.charCodeAt(0))]));
    const said = `${file} holds a folder that AutoTokenizer loads with the same ids.`;
    notice("saving", [said, ...notes].join(" "));
  } catch (error) {
    notice("saving");
    throw error;
  } finally {
    saving.delete(name);
  }
}

export function connectTrain() {
  connectForm();
  // Gradio draws a tab only when it is first opened.
  document.addEventListener("submit", (event) => closest(event, "#train-form") && train(event));
  document.addEventListener(
    "input",
    (event) => closest(event, "#train-steps") && attempt(showStep),
  );
  onAction({
    saveTokenizer,
    stepTraining: ({ by }) => showStep(Number(by)),
    downloadTrained: () => save("tokenizer.json", last.files["tokenizer.json"]),
    downloadExport: () => save("new_tokens.json", last.export),
    showTrained: ({ name = "" }) => {
      addColumn(name);
      showExplore();
    },
  });
}
