// Offers to read a pasted request as a chat, or to unescape a string. Neither happens unasked.

import { $, button } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { detour } from "../editor/texts.js";

const PAUSE_MS = 200;
const LONGEST = 2 ** 20;
// A chat has both keys of one of these pairs.
const KEYS = [
  ["role", "content"],
  ["from", "value"],
  ["instruction", "output|response"],
  ["prompt", "completion"],
];

let timer = 0;
let declined = false;

function isChat(/** @type {string} */ text) {
  const has = (/** @type {string} */ key) => new RegExp(`["'](${key})["']\\s*:`).test(text);
  return /^[[{]\s*[{"']/.test(text) && /[\]}]$/.test(text) && KEYS.some((pair) => pair.every(has));
}

/** One line with a `\n` in it. In `print("a\n")` the quotes show that it is code. */
function isEscaped(/** @type {string} */ text) {
  if (text.includes("\n") || !text.includes("\\n")) return false;
  const bare = text.replaceAll(/\\./g, "");
  return /^"[^"]*"$|^'[^']*'$/.test(bare) || !/"|\('/.test(bare);
}

function readAsChat(/** @type {string} */ request) {
  const shown = { mode: "chat", chatForm: "json", request };
  // An earlier request is the user's work too.
  if (state.request.trim() && state.request !== request) detour(shown);
  else update(shown);
}

async function readEscapes(/** @type {string} */ escaped) {
  const { text } = await call("unescaped", { text: escaped });
  if (editor.text() === escaped) editor.setText(text);
}

/** @returns {[string, HTMLElement] | undefined} */
function offer() {
  const inList = state.mode === "chat" && state.chatForm === "list";
  const texts = inList ? state.messages.map(({ content }) => content) : [];
  if (state.mode === "text" && editor.bytes().length <= LONGEST) texts.push(editor.text());
  for (const text of texts.filter(({ length }) => length <= LONGEST)) {
    if (isChat(text.trim()))
      return ["This looks like a whole chat.", button("Read it as a chat", () => readAsChat(text))];
    if (!inList && isEscaped(text.trim()))
      return ["This has \\n escapes.", button("Read the escapes", () => readEscapes(text))];
  }
}

function showOffer() {
  const found = offer();
  declined &&= Boolean(found);
  const line = $("#offer");
  line.hidden = !found || declined;
  const decline = () => {
    declined = true;
    line.hidden = true;
  };
  const dismiss = button("×", decline, { class: "bare", "aria-label": "No, leave it as it is" });
  line.replaceChildren(...(found ? [...found, dismiss] : []));
}

export function connectOffers() {
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(showOffer, PAUSE_MS);
  };
  editor.onChange(({ edited }) => edited && soon());
  watch(["messages"], soon);
  watch(["mode", "chatForm"], showOffer);
}
