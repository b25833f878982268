// Ask the model: a panel of odds under each column that was asked, its bits per byte in the header,
// and the shading by surprisal. One question is out at a time, and only once the tokens are drawn.

import { $, action, all, make, messageOf, morphChildren, number, onAction } from "../core/dom.js";
import { cancelJob, runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import { highlight } from "../explore/grid.js";
import { redrawHeaders } from "../explore/headers.js";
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
 * @property {string} html
 * @property {boolean} [isOffer] of a download, which holds for any text
 * @property {number | null} [bitsPerByte]
 * @property {number | null} [trainedBitsPerByte]
 * @property {[bits: number, bytes: number]} [totals]
 * @property {number} [first] the index of the token that `ids` and `bits` start with
 * @property {number[]} [ids]
 * @property {number[]} [bits]
 * @property {[start: number, stop: number]} [sequence] the indexes of the tokens to continue
 * @property {[tokens: number, bytes: number]} [tail] what healing takes off their end
 */

const STARTING = '<p class="quiet" role="status">Starting the model…</p>';
const EMPTY = '<p class="quiet">There are no tokens for the model to continue.</p>';

/** @type {Map<string, Answer>} By column. */
const answers = new Map();
/** @type {Map<string, HTMLElement>} By column. */
const panels = new Map();
/** @type {Header[]} */
let heads = [];
let isAsking = false;

const tokenizerOf = (/** @type {string} */ column) =>
  state.mode === "two" ? twoTextsTokenizer() : column;
const isAsked = (/** @type {string} */ column) => state.asked.includes(tokenizerOf(column));
const purposeOf = (/** @type {string} */ column) => `model ${tokenizerOf(column)}`;

/** A column's answer, if that is for the input on screen. */
function currentAnswer(/** @type {string} */ column) {
  const answer = answers.get(column);
  const holds = answer?.isOffer || (isUpToDate() && answer?.revision === drawnFrom.revision);
  return holds && answer?.tokenizer === tokenizerOf(column) ? answer : undefined;
}

/** For a column's header: the link that asks, or stops asking. */
export function askLink(/** @type {Header} */ { name, model, state, count }) {
  // It stands beside the count, so it needs one, or the dots that wait for one.
  if (!(model || isAsked(name)) || (count === undefined && state !== "pending")) return [];
  const more = { class: "link ask", title: "Its model can show what it would write next" };
  return [action(isAsked(name) ? "Stop asking" : "Ask the model", "askModel", name, more)];
}

/** For the header of a column that was asked: its bits per byte. */
export function bitsPerByte(/** @type {string} */ column) {
  if (!isAsked(column)) return [];
  const { bitsPerByte: figure, trainedBitsPerByte, totals = [0, 0] } = answers.get(column) ?? {};
  const line = make("div", { class: currentAnswer(column) ? "bits" : "bits stale" });
  if (typeof figure !== "number") return [line];
  line.title = `${totals[0].toFixed(1)} bits for the ${number(totals[1])} bytes that were scored. The lower, the better the model predicts this text, whatever its tokenizer.`;
  line.append(make("b", {}, figure.toFixed(2)), " bits/byte");
  if (trainedBitsPerByte) line.append(`, ${trainedBitsPerByte.toFixed(2)} where trained`);
  return [line];
}

function panelOf(/** @type {string} */ column) {
  if (!panels.has(column)) panels.set(column, make("div", { class: "odds", "data-of": column }));
  return /** @type {HTMLElement} */ (panels.get(column));
}

/** Draws what is known, and dims what is for an earlier input. */
function draw() {
  const names = columnNames();
  for (const [column, panel] of panels) {
    if (names.includes(column) && isAsked(column)) continue;
    answers.delete(column);
    panel.replaceChildren();
  }
  const wanted = names.map(panelOf);
  if (wanted.some((panel, n) => panel !== $("#odds").children[n + 1]) || wanted.at(-1)?.nextSibling)
    $("#odds").replaceChildren(make("div"), ...wanted);
  for (const name of names) {
    panelOf(name).classList.toggle("stale", answers.has(name) && !currentAnswer(name));
  }
  $("#odds").hidden = !names.some(isAsked);
  $("#shading").hidden = $("#odds").hidden;
  shade();
}

function shade() {
  const isOn = state.surprisal && !$("#odds").hidden;
  highlight(
    "shaded",
    isOn
      ? ({ column, index }, token) => {
          const name = drawnFrom.names[column];
          if (!isAsked(name) || index === null) return false;
          const { first = 0, ids = [], bits = [] } = answers.get(name) ?? {};
          // Until the next answer, a token that is still there keeps its shade, so nothing flickers.
          const holds = currentAnswer(name) || ids[index - first] === Number(token.dataset.id);
          token.style.setProperty("--bits", String((holds ? bits[index - first] : null) ?? ""));
          return true;
        }
      : null,
  );
}

/** Asks about each column whose answer is missing or outdated, one after another. */
async function askAll() {
  const isDue = (/** @type {Header} */ { name, state }) =>
    isAsked(name) && ["done", "error"].includes(state) && !currentAnswer(name);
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
  if (reply && isAsked(name)) {
    answers.set(name, { ...reply, ...about });
    morphChildren(panelOf(name), Object.assign(make("div"), { innerHTML: reply.html }));
    draw();
    redrawHeaders();
    inspectAgain();
  }
  // With no reply and the same input, the server is away. The grid's next redraw asks again.
  if (reply || about.revision !== drawnFrom.revision) askAll();
}

/** An error with no message is one that the page recovers from by itself. */
const failure = (/** @type {string} */ column) => (/** @type {unknown} */ error) => {
  const problem = make("p", { class: "problem", role: "alert" }, messageOf(error));
  return messageOf(error) && { html: problem.outerHTML + tryAgain(column).outerHTML };
};

const tryAgain = (/** @type {string} */ column) => action("Try again", "askAgain", column);

async function download(/** @type {string} */ column) {
  const [status, purpose, name] = [make("div"), purposeOf(column), tokenizerOf(column)];
  const attributes = { type: "button", "data-do": "cancel", "data-purpose": purpose };
  panelOf(column).replaceChildren(status, make("button", attributes, "Cancel"));
  const isDone = await runJob(purpose, () => call("download_model", { name }), status);
  if (isDone) {
    events.dispatchEvent(new Event("downloaded"));
    askAgain(...columnNames().filter((other) => tokenizerOf(other) === name));
  } else if (status.isConnected) panelOf(column).replaceChildren(status, tryAgain(column));
}

function askAgain(/** @type {string[]} */ ...columns) {
  for (const column of columns) answers.delete(column);
  askAll();
}

function toggle(/** @type {string} */ column) {
  const name = tokenizerOf(column);
  if (!isAsked(column)) return update({ asked: [...state.asked, name] });
  update({ asked: state.asked.filter((other) => other !== name) });
  return cancelJob(purposeOf(column));
}

export function connectOdds() {
  const isIdle = () => !state.asked.length && $("#odds").hidden;
  events.addEventListener("input", () => {
    for (const part of isIdle() ? [] : all("#odds .odds:has(.ways), #heads .bits"))
      part.classList.add("stale");
  });
  events.addEventListener("drawn", (event) => {
    heads = /** @type {CustomEvent} */ (event).detail;
    if (isIdle()) return;
    draw();
    askAll();
  });
  watch(["asked", "surprisal"], () => {
    draw();
    redrawHeaders();
    askAll();
  });
  onAction({
    askModel: ({ name = "" }) => toggle(name),
    askAgain: ({ name = "" }) => askAgain(name),
    downloadModel: ({ name = "" }) => download(name),
    appendToken: (data) => {
      const answer = currentAnswer(data.name ?? "");
      return answer && appendToken(answer, data);
    },
  });
}
