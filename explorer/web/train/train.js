// The Train tab. Its form, which is saved with the page, starts a job whose result is a column,
// or a sweep with points that each can become one.

import {
  $,
  all,
  appeared,
  attempt,
  closest,
  fromBase64,
  inTurn,
  make,
  notice,
  onAction,
  save,
} from "../core/dom.js";
import { cancelJob, runJob } from "../core/jobs.js";
import { setEditions } from "../core/results.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import {
  onChartClick,
  onTabDrawn,
  outdateTabs,
  prepared,
  showExplore,
  shownTab,
  showTab,
} from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { changed, keep } from "../saving/saving.js";
import { addColumns } from "../tokenizers/columns.js";
import { keepFiles } from "../tokenizers/user_tokenizers.js";

/** @typedef {Record<string, string>} Files Each text, by its path. */

/** @type {Record<string, string>} By the fields' names. Empty until one is changed. */
let typed = {};

const form = () => $("#train-form", "form");
const values = () => /** @type {typeof typed} */ (Object.fromEntries(new FormData(form())));

const shownView = () => (typed.task === "sweep" ? "sweep" : typed.base ? "base" : "bytes");

function readForm() {
  const { add, size, ...choices } = values();
  return { ...choices, size: Number((choices.base ? add : size).replace(/[\s,_]/g, "")) };
}

/** A checkbox's name is its list and its value, as in `digits:single`. */
function readSweepForm() {
  const { sizes, width, specials, regex, ...rest } = values();
  const ticked = (/** @type {string} */ list) =>
    Object.keys(rest).flatMap((name) => name.split(`${list}:`).slice(1));
  const patterns = [...ticked("patterns"), regex].filter(Boolean);
  const [digits, indentation] = ["digits", "indentation"].map(ticked);
  return { sizes, width, specials, patterns, digits, indentation };
}

function showFields() {
  for (const element of all("[data-views]", form()))
    element.hidden = !element.dataset.views?.includes(shownView());
}

function showForm() {
  if (!form()) return;
  const bases = $("[name=base]", "select", form());
  const names = new Set([...state.tokenizers, typed.base].filter(Boolean));
  const options = [...names].map((name) => make("option", { value: name }, name));
  bases.replaceChildren(bases.options[0], ...options);
  // Work saved before the form had a task keeps the usual ticks.
  for (const field of /** @type {HTMLInputElement[]} */ (all("[name]", form()))) {
    if (!/radio|checkbox/.test(field.type)) field.value = typed[field.name] ?? field.value;
    else if (typed.task) field.checked = typed[field.name] === field.value;
  }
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
let last = { report: "", files: /** @type {Files} */ ({}), outlasts_reload: false };
const NEW_TOKENS = "new_tokens.json";
/** The tokenizers waiting to be downloaded. The server prepares one at a time. */
const saving = new Set();
const downloading = inTurn();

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
  if (shownView() === "sweep") return sweep();
  const text = event.submitter?.getAttribute("value") === "typed" ? editor.text() : null;
  const request = { ...readForm(), text, text_edition: text === null ? "" : noteText() };
  // A typed text need not wait for an upload.
  await run(() => call("start_training", request), text === null);
}

function sweep() {
  const request = readSweepForm();
  return run(() => call("start_sweep", request), true);
}

/** @param {() => Promise<unknown>} start @param {boolean} needsFiles */
async function run(start, needsFiles) {
  showRunning(true);
  const inputs = needsFiles ? () => prepared("train") : undefined;
  const result = await runJob("train", start, $("#train-status"), inputs);
  showRunning(false);
  if (!result) return;
  last = result;
  showReport();
  changed({ large: true });
  if (result.name) adopt(result);
  outdateTabs("train");
}

/** Makes a tokenizer that the server has trained a column, and keeps its files in the browser. */
function adopt(/** @type {{name: string, files: Files}} */ { name, files }) {
  const texts = Object.entries(files);
  keepFiles(name, new Map(texts.map(([path, text]) => [path, new File([text], path)])));
  addColumns([name]);
}

/** Makes a sweep's point a column. */
async function choosePoint(/** @type {number} */ place) {
  const status = $("#sweep-choice");
  const chosen = await call("choose_point", { place });
  adopt(chosen);
  if (!status.isConnected) return;
  last.files = chosen.files;
  status.innerHTML = chosen.buttons;
  status.prepend(make("b", {}, `${chosen.name} is a column.`));
}

const choosing = inTurn();
const choose = (/** @type {number} */ place) =>
  choosing(() => attempt(() => choosePoint(place), $("#sweep-choice")));

/** Shows the Train tab, and runs a sweep. Each choice is a list, separated by spaces. */
async function openSweep(/** @type {DOMStringMap} */ given) {
  update({ present: false });
  showTab("train");
  await appeared("#train-form");
  const { sizes, patterns = "cl100k", digits = "none", indentation = "none" } = given;
  const ticks = Object.entries({ patterns, digits, indentation }).flatMap(([list, names]) =>
    names.split(" ").map((name) => [`${list}:${name}`, "on"]),
  );
  const kept = Object.entries(values()).filter(([name]) => !name.includes(":"));
  fill({
    ...Object.fromEntries([...kept, ...ticks]),
    task: "sweep",
    regex: "",
    ...(sizes && { sizes }),
  });
  await sweep();
  // The lesson asks about the charts, which are under the form.
  $("#train-status").scrollIntoView();
}

function showReport() {
  if ($("#train-report")) $("#train-report").innerHTML = last.report;
}

function keepReport() {
  const read = () => ({
    trainReport: last.outlasts_reload ? last.report : "",
    newTokens: last.files[NEW_TOKENS] ?? "",
  });
  const restore = ({ trainReport = "", newTokens = "" }) => {
    last = { report: trainReport, files: { [NEW_TOKENS]: newTokens }, outlasts_reload: true };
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
  keepReport();
  onTabDrawn("train", "#train-form", noteText);
  editor.onChange(({ edited }) => edited && shownTab() === "train" && noteText());
  // Gradio draws a tab only when it is first opened.
  document.addEventListener("submit", (event) => closest(event, "#train-form") && train(event));
  document.addEventListener(
    "input",
    (event) => closest(event, "#train-steps") && attempt(showStep),
  );
  onChartClick("#train-result", ({ customdata: place }) => place !== undefined && choose(place));
  onAction({
    openSweep,
    choosePoint: ({ place }) => choose(Number(place)),
    saveTokenizer: ({ name = "" }) => {
      if (!saving.has(name)) downloading(() => download(name));
      saving.add(name);
    },
    stepTraining: ({ by }) => showStep(Number(by)),
    downloadTrained: ({ file = "" }) => save(file, last.files[file]),
    showTrained: ({ name = "" }) => {
      addColumns([name]);
      showExplore();
    },
  });
}
