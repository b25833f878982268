// What a piece of work holds: its inputs, which one is on screen, and how each starts.

import { DEFAULTS } from "../core/settings.js";
import { config } from "../core/state.js";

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
