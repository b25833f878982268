// The chat input: a list of messages, or a pasted request.

import { $, all, make, onAction } from "../core/dom.js";
import { state, update, watch } from "../core/state.js";
import { detour } from "../editor/texts.js";
import { listedChat } from "./inputs.js";
import { connectMarkers } from "./markers.js";
import { connectOffers } from "./offers.js";
import { connectTemplates } from "./templates.js";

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
    const roles = $("select", "select", row);
    if (![...roles.options].some(({ value }) => value === role))
      roles.append(make("option", { value: role }, role));
    roles.value = role;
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

export function connectChat() {
  connectTemplates();
  connectMarkers();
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
