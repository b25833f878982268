// The chat input: a list of messages or a pasted request, and offers to read a text as one.

import { $, all, button, onAction, setOptions } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { detour } from "../editor/texts.js";
import { listedChat } from "./inputs.js";

const ROLES = ["system", "user", "assistant", "tool"];

/** The JSON that was last written from the list. Until it is edited, it follows the list. */
let written = "";

/** Shows a data set's record, with the cut that a trainer's limit would make. */
export function openRecord(/** @type {string} */ json, /** @type {number | null} */ limit = null) {
  const maxLength = limit ? String(limit) : "";
  detour({ mode: "chat", chatForm: "json", request: json, maxLength, bosEos: false });
}

/** The listed messages. Each keeps the keys that the list does not show, such as tool calls. */
const read = () =>
  all("#messages li").map((row, index) => ({
    ...state.messages[index],
    role: $("select", "select", row).value,
    content: $("textarea", "textarea", row).value,
  }));

function showMessages() {
  if (JSON.stringify(read()) === JSON.stringify(state.messages)) return;
  const rows = state.messages.map(({ role, content }) => {
    const row = document.importNode($("#message", "template").content, true);
    setOptions($("select", "select", row), [...new Set([...ROLES, role])], role);
    $("textarea", "textarea", row).value = content;
    return row;
  });
  $("#messages").replaceChildren(...rows);
}

function showForm() {
  $("#chat-list").hidden = state.chatForm === "json";
  $("#chat-json").hidden = state.chatForm !== "json";
}

function editAsJson() {
  const isUntouched = !state.request.trim() || state.request === written;
  if (isUntouched) written = JSON.stringify(listedChat(), null, 2);
  update({ chatForm: "json", request: isUntouched ? written : state.request });
  const field = $("#request", "textarea");
  field.focus();
  if (isUntouched) field.select(); // So that pasting replaces it.
}

const PAUSE_MS = 200;
const LONGEST = 2 ** 20;
// A chat has both keys of one of these pairs.
const CHAT_KEYS = [
  ["role", "content"],
  ["from", "value"],
  ["instruction", "output|response"],
  ["prompt", "completion"],
];

let timer = 0;
let declined = false;

function isChat(/** @type {string} */ text) {
  const has = (/** @type {string} */ key) => new RegExp(`["'](${key})["']\\s*:`).test(text);
  return (
    /^[[{]\s*[{"']/.test(text) && /[\]}]$/.test(text) && CHAT_KEYS.some((pair) => pair.every(has))
  );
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

/** Offers to read a pasted request as a chat, or to unescape a string. Neither happens unasked. */
function connectOffers() {
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(showOffer, PAUSE_MS);
  };
  editor.onChange(({ edited }) => edited && soon());
  watch(["messages"], soon);
  watch(["mode", "chatForm"], showOffer);
}

export function connectChat() {
  connectOffers();
  watch(["messages"], showMessages);
  watch(["chatForm"], showForm);
  $("#messages").oninput = () => update({ messages: read() });
  onAction({
    addMessage: () => {
      const role = state.messages.at(-1)?.role === "user" ? "assistant" : "user";
      update({ messages: [...state.messages, { role, content: "" }] });
      all("#messages textarea").at(-1)?.focus();
    },
    removeMessage: (_, element) => {
      const removed = all("#messages li").findIndex((row) => row.contains(element));
      update({ messages: state.messages.filter((_, index) => index !== removed) });
      $("[data-do=addMessage]").focus();
    },
    chatAsJson: editAsJson,
    chatAsList: () => {
      update({ chatForm: "list" });
      $("[data-do=chatAsJson]").focus();
    },
  });
}
