// The Train tab. Its form, which is saved with the page, starts a job whose result is a column.

import { $, all, attempt, closest, fromBase64, make, notice, onAction, save } from "../core/dom.js";
import { cancelJob, runJob } from "../core/jobs.js";
import { setEditions } from "../core/results.js";
import { call } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { onTabDrawn, outdateTabs, prepared, showExplore, shownTab } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { changed, keep } from "../saving/saving.js";
import { addColumn } from "../tokenizers/columns.js";
import { keepFiles } from "../tokenizers/user_tokenizers.js";

/** @type {Record<string, string>} By the fields' names. Empty until one is changed. */
let typed = {};

const form = () => $("#train-form", "form");
const values = () => /** @type {typeof typed} */ (Object.fromEntries(new FormData(form())));

function readForm() {
  const { add, size, ...choices } = values();
  return { ...choices, size: Number((choices.base ? add : size).replace(/[\s,_]/g, "")) };
}

function showFields() {
  for (const element of all(".from-bytes", form())) element.hidden = Boolean(typed.base);
  for (const element of all(".from-base", form())) element.hidden = !typed.base;
}

function showForm() {
  if (!form()) return;
  const bases = $("[name=base]", "select", form());
  const names = new Set([...state.tokenizers, typed.base].filter(Boolean));
  const options = [...names].map((name) => make("option", { value: name }, name));
  bases.replaceChildren(bases.options[0], ...options);
  for (const [name, value] of Object.entries(typed))
    $(`[name=${name}]`, "input", form()).value = value;
  showFields();
}

function fill(/** @type {typeof typed} */ given) {
  typed = given;
  form()?.reset();
  showForm();
}

function connectForm() {
  document.addEventListener("input", (event) => {
    if (!closest(event, "#train-form")) return;
    typed = values();
    showFields();
    changed();
  });
  watch(["tokenizers"], showForm);
  onTabDrawn("train", "#train-form", showForm);
  keep({
    read: () => ({ train: JSON.stringify(typed) }),
    restore: ({ train = "{}" }) => fill({ ...JSON.parse(train), ...typed }),
    clear: () => fill({}),
  });
}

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

/** Makes the editor's text the current one, and returns its edition: a hash, to outlast a reload. */
function noteText() {
  const text = editor.text();
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
  const edition = `text:${text.length}:${hash}`;
  setEditions("text", [edition]);
  return edition;
}

async function train(/** @type {SubmitEvent} */ event) {
  event.preventDefault();
  const text = event.submitter?.getAttribute("value") === "typed" ? editor.text() : null;
  const request = { ...readForm(), text, text_edition: text === null ? "" : noteText() };
  const start = () => call("start_training", request);
  // A typed text need not wait for an upload.
  const inputs = text === null ? () => prepared("train") : undefined;
  showRunning(true);
  const trained = await runJob("train", start, $("#train-status"), inputs);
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
  onTabDrawn("train", "#train-form", noteText);
  editor.onChange(({ edited }) => edited && shownTab() === "train" && noteText());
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
