// The kinds of input: what the server is sent for each, and which ones hold the user's own text.

import { $, attempt } from "../core/dom.js";
import { call, toJson } from "../core/server.js";
import { DEFAULTS } from "../core/settings.js";
import { config, state, update, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";

const encoded = (/** @type {string} */ text) => new TextEncoder().encode(text);

export const listedChat = () => ({
  messages: state.messages,
  add_generation_prompt: state.generate,
});

function maxLength() {
  const limit = Math.floor(Number(state.maxLength));
  return limit >= 1 ? Math.min(limit, 1e9) : null;
}

export const SIDE_NAMES = ["First text", "Second text"];

/** What the grid's columns are called. Every call about them uses these names. */
export const columnNames = () => (state.mode === "two" ? SIDE_NAMES : state.tokenizers);

export const twoTextsTokenizer = () =>
  state.tokenizers.includes(state.twoOf) ? state.twoOf : state.tokenizers[0];

/** The two texts concatenated, so that a keystroke is still one small edit. */
function twoTexts() {
  const parts = state.sides.map(({ text }) => encoded(text));
  const bytes = new Uint8Array(parts[0].length + parts[1].length);
  bytes.set(parts[0]);
  bytes.set(parts[1], parts[0].length);
  const sides = state.sides.map(({ kind }, n) => ({
    name: SIDE_NAMES[n],
    tokenizer: twoTextsTokenizer(),
    size: parts[n].length,
    settings: { mode: kind, bos_eos: state.bosEos, specials: state.specials || null },
  }));
  return { bytes, sides };
}

/** @typedef {{bytes: Uint8Array, settings?: object}} Part */
/** @type {Record<string, () => Part>} */
const KINDS = {
  text: () => ({ bytes: editor.bytes(), settings: { specials: state.specials || null } }),
  ids: () => ({ bytes: encoded(state.ids), settings: { skip_special: state.skipSpecial } }),
  chat: () => ({
    bytes: encoded(state.chatForm === "json" ? state.request : toJson(listedChat())),
    settings: { max_length: maxLength() },
  }),
  fim: () => ({
    bytes: editor.bytes(),
    settings: { order: state.order, markers: state.markers, cursor: editor.caret() },
  }),
};

/** The input's bytes, and the settings for reading them. */
export function currentInput() {
  if (state.mode === "two") return twoTexts();
  const { bytes, settings } = KINDS[state.mode]();
  return { bytes, settings: { mode: state.mode, bos_eos: state.bosEos, ...settings } };
}

/** @typedef {import("../core/state.js").State & {text: string}} Contents */
/** @typedef {"text" | "ids" | "messages" | "request" | "sides"} Input */

/** @type {Record<Input, string>} Each input's key, and what the page calls it. */
export const INPUTS = {
  text: "Text",
  ids: "Ids",
  messages: "Chat",
  request: "Chat request",
  sides: "Two texts",
};
const QUOTED_CHARACTERS = 60;

/** @returns {Input} */
export function shownInput(/** @type {Contents} */ { mode, chatForm }) {
  if (mode === "chat") return chatForm === "json" ? "request" : "messages";
  if (mode === "two") return "sides";
  return mode === "ids" ? "ids" : "text";
}

/** @param {Contents} contents @param {Input} input */
export function textsOf({ messages, sides, ...plain }, input) {
  if (input === "messages") return messages.map(({ content }) => content);
  return input === "sides" ? sides.map(({ text }) => text) : [plain[input]];
}

/** An input's texts, without those that the page came with. @type {typeof textsOf} */
function ownTextsOf(contents, input) {
  const given = config.examples.flatMap(({ text }) => textsOf({ ...DEFAULTS, text }, input));
  return textsOf(contents, input).filter((text) => text && !given.includes(text));
}

/** The inputs that hold something of the user's, the one on screen first. */
export function ownInputs(/** @type {Contents} */ contents) {
  const inputs = new Set([shownInput(contents), .../** @type {Input[]} */ (Object.keys(INPUTS))]);
  return [...inputs].filter((input) => ownTextsOf(contents, input).length);
}

/** An input's name and start, as `Chat: “Hi there”`. @param {Contents} contents @param {Input} input */
export function quoted(contents, input) {
  const own = ownTextsOf(contents, input);
  const text = (own.length ? own : textsOf(contents, input)).join(" / ");
  const characters = [...text.trimStart().slice(0, 1000).replace(/\s+/g, " ").trim()];
  const more = characters.length > QUOTED_CHARACTERS ? "…" : "";
  return `${INPUTS[input]}: “${characters.slice(0, QUOTED_CHARACTERS).join("")}${more}”`;
}

const markerChoice = () => $("#markers select", "select");

/** Offers the sets of fill-in-the-middle markers, where a column has more than one. */
async function showMarkerSets() {
  const names = state.tokenizers;
  if (state.mode !== "fim" || !names.length) return;
  /** @type {{sets: string[][]}} */
  const { sets } = await call("markers");
  if (names !== state.tokenizers) return;
  const options = sets.map(
    (set) => new Option(set.join(" "), set[0], false, set[0] === state.markers),
  );
  markerChoice().replaceChildren(...options);
  $("#markers").hidden = !sets.length;
}

export function connectMarkers() {
  watch(["mode", "tokenizers", "markers"], () => attempt(showMarkerSets));
  markerChoice().onchange = () => update({ markers: markerChoice().value });
}
