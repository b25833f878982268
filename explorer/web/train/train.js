// The Train tab: its form starts a job on the server, whose result becomes a column.

import { $, all, attempt, make, notice, onAction, save } from "../core/dom.js";
import { call, Offline } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { hooks, outdateTabs, showExplore } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { keepFiles } from "../tokenizers/own.js";
import { addColumn } from "../tokenizers/tokenizers.js";

const RETRY_MS = 2000;

/** The last report's files. They are here, so its downloads outlast the server's memory. */
let last = { files: /** @type {Record<string, string>} */ ({}), export: "" };
/** A Cancel waits for this, so that it cannot overtake the start. */
let started = Promise.resolve();

/** The names whose download is being made. */
const saving = new Set();

const form = () => $("#train-form", "form");
const field = (/** @type {string} */ name) => $(`[name=${name}]`, "input", form());

function offerColumns() {
  const select = $("#train-form [name=base]", "select");
  if (!select) return;
  const chosen = select.value;
  const names = new Set([...state.tokenizers, chosen].filter(Boolean));
  const options = [...names].map((name) => make("option", { value: name }, name));
  select.replaceChildren(select.options[0], ...options);
  select.value = chosen;
}

function showFields() {
  const extending = Boolean(field("base").value);
  for (const element of all(".afresh", form())) element.hidden = extending;
  for (const element of all(".onward", form())) element.hidden = !extending;
}

function showRunning(/** @type {boolean} */ running) {
  for (const start of all("button[value]", form())) start.toggleAttribute("disabled", running);
  $("[data-do=cancelTraining]").hidden = !running;
  $("#train-report").classList.toggle("earlier", running);
}

/** The job goes on without the page, so a lost connection need not lose its result. */
async function waitIfOffline(/** @type {Error} */ error) {
  if (!(error instanceof Offline)) throw error;
  await new Promise((go) => setTimeout(go, RETRY_MS));
}

async function train(/** @type {boolean} */ typed) {
  const { add, size, ...choices } = Object.fromEntries(new FormData(form()));
  const count = String(choices.base ? add : size).replace(/[\s,_]/g, "");
  const text = typed ? editor.text() : null;
  started = call("start_training", { ...choices, size: Number(count), text });
  await started;
  let reply;
  do {
    reply = await call("training").catch(waitIfOffline);
    if (reply) $("#train-status").innerHTML = reply.status;
  } while (!reply?.done);
  if (!reply.report) return;
  last = await call("trained");
  const files = Object.entries(last.files);
  keepFiles(reply.name, new Map(files.map(([path, text]) => [path, new File([text], path)])));
  $("#train-report").innerHTML = reply.report;
  addColumn(reply.name);
  outdateTabs("train");
}

async function submit(/** @type {SubmitEvent} */ event) {
  event.preventDefault();
  const status = $("#train-status");
  status.replaceChildren(make("p", { class: "quiet", role: "status" }, "Starting"));
  showRunning(true);
  try {
    await train(event.submitter?.getAttribute("value") === "typed");
  } catch (error) {
    const text = /** @type {Error} */ (error).message || "The server did not answer. Try again.";
    status.replaceChildren(make("p", { class: "problem", role: "alert" }, text));
  }
  showRunning(false);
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
  // Gradio draws a tab only when it is first opened.
  const inTab = (/** @type {Event} */ event, /** @type {string} */ selector) =>
    event.target instanceof Element && event.target.matches(selector);
  document.addEventListener("submit", (event) => inTab(event, "#train-form") && submit(event));
  document.addEventListener("input", (event) => {
    if (inTab(event, "#train-form [name=base]")) showFields();
    if (inTab(event, "#train-steps input")) attempt(showStep);
  });
  watch(["tokenizers"], offerColumns);
  hooks.trainShown = offerColumns;
  onAction({
    saveTokenizer,
    cancelTraining: () => started.then(() => call("cancel_training")),
    stepTraining: ({ by }) => showStep(Number(by)),
    downloadTrained: () => save("tokenizer.json", last.files["tokenizer.json"]),
    downloadExport: () => save("new_tokens.json", last.export),
    showTrained: ({ name = "" }) => {
      addColumn(name);
      showExplore();
    },
  });
}
