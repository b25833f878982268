// Ask the model: a panel of odds under each column that was asked, its bits per byte in the header,
// and the shading by surprisal. One question is out at a time, and only once the tokens are drawn.

import { $, action, all, make, messageOf, morphChildren, onAction } from "../core/dom.js";
import { cancelJob, runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import { highlight } from "../explore/grid.js";
import { extras, redrawHeaders } from "../explore/headers.js";
import { inspectAgain } from "../explore/pointing.js";
import { ask, drawnFrom, events, isUpToDate } from "../explore/viewer.js";
import { columnNames, twoTextsTokenizer } from "../inputs/inputs.js";
import { appendToken } from "./append.js";

/** @typedef {import("../explore/headers.js").Header} Header */
/**
 * The server's reply for a column, with the tokenizer and the revision that it is for.
 * @typedef {object} Answer
 * @property {string} tokenizer
 * @property {number} revision
 * @property {boolean} [isOffer] of a download, which holds for any text
 * @property {string} [figure] the HTML of its bits per byte
 * @property {number} [first] the index of the token that `ids` and `bits` start with
 * @property {number[]} [ids]
 * @property {number[]} [bits]
 */

const STARTING = '<p class="quiet" role="status">Starting the model…</p>';
const EMPTY = '<p class="quiet">There are no tokens for the model to continue.</p>';

/** @type {Map<string, Answer>} By column. */
const answers = new Map();
/** @type {Header[]} */
let heads = [];
let isAsking = false;

const tokenizerOf = (/** @type {string} */ column) =>
  state.mode === "two" ? twoTextsTokenizer() : column;
const isAsked = (/** @type {string} */ column) => state.asked.includes(tokenizerOf(column));
const panelOf = (/** @type {string} */ column) => $(`.odds[data-of="${CSS.escape(column)}"]`);
const parsed = (innerHTML = "", attributes = {}) =>
  Object.assign(make("div", attributes), { innerHTML });

/** Whether a column's answer is for the input on screen. */
function isCurrent(/** @type {string} */ column) {
  const answer = answers.get(column);
  const holds = answer?.isOffer || (isUpToDate() && answer?.revision === drawnFrom.revision);
  return holds && answer?.tokenizer === tokenizerOf(column);
}

/** For a column's header: the link that asks, or stops asking. */
function askLink(/** @type {Header} */ { name, model, state, count }) {
  // It stands beside the count, so it needs one, or the dots that wait for one.
  if (!(model || isAsked(name)) || (count === undefined && state !== "pending")) return [];
  const more = { class: "link ask", title: "Its model can show what it would write next" };
  return [action(isAsked(name) ? "Stop asking" : "Ask the model", "askModel", name, more)];
}

/** For the header of a column that was asked: its bits per byte. */
function bitsPerByte(/** @type {Header} */ { name: column }) {
  if (!isAsked(column)) return [];
  return [
    parsed(answers.get(column)?.figure, { class: `bits${isCurrent(column) ? "" : " stale"}` }),
  ];
}

/** Draws what is known, dims what is for an earlier input, and asks for the rest. */
function draw() {
  const names = columnNames();
  for (const column of answers.keys())
    if (!names.includes(column) || !isAsked(column)) answers.delete(column);
  const panels = names.map((name) => panelOf(name) ?? make("div", { "data-of": name }));
  // Putting a panel back in its place would take the focus from it.
  if (panels.at(-1)?.nextSibling || panels.some((one, n) => one !== $("#odds").children[n + 1]))
    $("#odds").replaceChildren(make("div"), ...panels);
  names.forEach((name, n) => {
    panels[n].className = answers.has(name) && !isCurrent(name) ? "odds stale" : "odds";
    if (!isAsked(name)) panels[n].replaceChildren();
  });
  $("#shading").hidden = $("#odds").hidden = !names.some(isAsked);
  highlight("shaded", state.surprisal && !$("#odds").hidden ? shade : null);
  askNext();
}

/** @type {NonNullable<Parameters<typeof highlight>[1]>} */
function shade({ column, index }, token) {
  const name = drawnFrom.names[column];
  if (!isAsked(name) || index === null) return false;
  const { first = 0, ids = [], bits = [] } = answers.get(name) ?? {};
  // Until the next answer, a token that is still there keeps its shade, so nothing flickers.
  const holds = isCurrent(name) || ids[index - first] === Number(token.dataset.id);
  token.style.setProperty("--bits", String((holds ? bits[index - first] : null) ?? ""));
  return true;
}

/** Asks about a column whose answer is missing or outdated, and then draws, which asks again. */
async function askNext() {
  const isDue = (/** @type {Header} */ { name, state }) =>
    isAsked(name) && ["done", "error"].includes(state) && !isCurrent(name);
  // The oldest answer first, so that steady typing leaves no column out.
  const age = (/** @type {Header} */ { name }) => answers.get(name)?.revision ?? 0;
  const [head] = heads.filter(isDue).sort((a, b) => age(a) - age(b));
  if (isAsking || !head || !isUpToDate()) return;
  const { name } = head;
  const about = { tokenizer: tokenizerOf(name), revision: drawnFrom.revision };
  if (!answers.has(name)) panelOf(name).innerHTML = STARTING;
  isAsking = true;
  const reply = head.count ? await ask("odds", { name }).catch(failure(name)) : { html: EMPTY };
  isAsking = false;
  // With no reply and the same input, the server is away. The grid's next redraw asks again.
  if (!reply) return about.revision === drawnFrom.revision || draw();
  answers.set(name, { ...reply, ...about });
  if (panelOf(name)) morphChildren(panelOf(name), parsed(reply.html));
  draw();
  redrawHeaders();
  inspectAgain();
}

/** An error with no message is one that the page recovers from by itself. */
const failure = (/** @type {string} */ column) => (/** @type {unknown} */ error) => {
  const problem = make("p", { class: "problem", role: "alert" }, messageOf(error));
  const again = action("Try again", "askAgain", column);
  return messageOf(error) && { html: problem.outerHTML + again.outerHTML };
};

async function download(/** @type {string} */ column, /** @type {HTMLElement} */ button) {
  const [name, status] = [tokenizerOf(column), $(".status", "div", panelOf(column))];
  button.hidden = true;
  const isDone = await runJob(
    `model ${column}`,
    () => call("download_model", { name, column }),
    status,
  );
  button.hidden = false;
  if (!isDone) return;
  events.dispatchEvent(new Event("downloaded"));
  askAgain(...columnNames().filter((other) => tokenizerOf(other) === name));
}

function askAgain(/** @type {string[]} */ ...columns) {
  for (const column of columns) answers.delete(column);
  draw();
}

function toggle(/** @type {string} */ column) {
  const name = tokenizerOf(column);
  if (!isAsked(column)) return update({ asked: [...state.asked, name] });
  update({ asked: state.asked.filter((other) => other !== name) });
  return cancelJob(`model ${column}`);
}

export function connectOdds() {
  Object.assign(extras, { besideCount: askLink, underSizes: bitsPerByte });
  const isIdle = () => !state.asked.length && $("#odds").hidden;
  events.addEventListener("input", () => {
    for (const part of isIdle() ? [] : all("#odds .odds:has(.ways), #heads .bits"))
      part.classList.add("stale");
  });
  events.addEventListener("drawn", (event) => {
    heads = /** @type {CustomEvent} */ (event).detail;
    if (!isIdle()) draw();
  });
  watch(["asked", "surprisal"], () => {
    draw();
    redrawHeaders();
  });
  // The focus stays on the choice that was clicked, and the undo is the editor's.
  $("#odds").addEventListener("keydown", (event) => {
    if ((event.ctrlKey || event.metaKey) && /^[zy]$/i.test(event.key) && $("#editor").offsetParent)
      $("#editor .cm-content").dispatchEvent(new KeyboardEvent("keydown", event));
  });
  onAction({
    askModel: ({ name = "" }) => toggle(name),
    askAgain: ({ name = "" }) => askAgain(name),
    downloadModel: ({ name = "" }, button) => download(name, button),
    appendToken: (choice, button) => {
      // The healed choices are about to go, and must not take the focus with them.
      if (button.closest(".healed")) $("button", "button", panelOf(choice.name ?? "")).focus();
      return isCurrent(choice.name ?? "") && appendToken(choice);
    },
  });
}
