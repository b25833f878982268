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
  "ids",
  "messages",
  "generate",
  "templates",
];

const encoded = (/** @type {string} */ text) => new TextEncoder().encode(text);

/** @typedef {{bytes: Uint8Array, settings?: object, own?: [name: string, settings: object][]}} Part */
/** @type {Record<string, () => Part>} */
const KINDS = {
  text: () => ({ bytes: editor.bytes(), settings: { specials: state.specials || null } }),
  ids: () => ({ bytes: encoded(state.ids), settings: { skip_special: state.skipSpecial } }),
  chat: () => ({
    bytes: encoded(toJson({ messages: state.messages, generate: state.generate })),
    own: Object.entries(state.templates).map(([name, template]) => [name, { template }]),
  }),
  fim: () => ({ bytes: editor.bytes(), settings: { order: state.order, cursor: editor.caret() } }),
};

/** The input's bytes and settings, and in `overrides` those of each column that has its own. */
export function currentInput() {
  const { bytes, settings: particular, own = [] } = KINDS[state.mode]();
  const settings = { mode: state.mode, bos_eos: state.bosEos, ...particular };
  const overrides = Object.fromEntries(own.map(([name, more]) => [name, { ...settings, ...more }]));
  return { bytes, settings, overrides };
}
