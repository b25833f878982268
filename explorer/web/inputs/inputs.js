// What the server is sent for each kind of input.

import { toJson } from "../core/server.js";
import { state } from "../core/state.js";
import * as editor from "../editor/editor.js";

/** @type {(keyof typeof state)[]} A change to any of these is a change to the input. */
export const INPUT_KEYS = [
  "specials",
  "bosEos",
  "skipSpecial",
  "order",
  "markers",
  "ids",
  "messages",
  "generate",
  "chatForm",
  "request",
  "maxLength",
];

const encoded = (/** @type {string} */ text) => new TextEncoder().encode(text);

export const listedChat = () => ({
  messages: state.messages,
  add_generation_prompt: state.generate,
});

function maxLength() {
  const limit = Math.floor(Number(state.maxLength));
  return limit >= 1 ? Math.min(limit, 1e9) : null;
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
  const { bytes, settings } = KINDS[state.mode]();
  return { bytes, settings: { mode: state.mode, bos_eos: state.bosEos, ...settings } };
}
