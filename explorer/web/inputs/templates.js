// Each column's chat template: to read, to choose by name, or to edit.
// The server makes an edit part of the column, so every tab uses it.

import { $, attempt, button, inTurn, make, onAction, setOptions } from "../core/dom.js";
import { call, callWithoutWaiting, holdCalls, onForgotten, retry } from "../core/server.js";
import { state, tokenizersChanged, watch } from "../core/state.js";
import { editTemplates } from "../saving/work.js";
import { baseName } from "../tokenizers/user_tokenizers.js";

/** The edits that the server has, in JSON. */
let sent = "{}";
const enqueue = inTurn();

const hasEdit = (/** @type {string} */ name) => Object.hasOwn(state.templates, name);

/** A column's key in `state.templates`. `transformers:NAME` shares the edit of NAME. */
export function templateKey(/** @type {string} */ name) {
  return !hasEdit(name) && hasEdit(baseName(name)) ? baseName(name) : name;
}

/** The mark that goes beside an edited column's name. */
export function editedMark(/** @type {string} */ name) {
  const title = "Every tab uses this column's edited chat template. Restore it under Chat.";
  if (!hasEdit(templateKey(name))) return "";
  return make("span", { class: "edited", title }, "edited");
}

/** @param {string} key @param {string} [template] its text or name, or else the original */
export function setTemplate(key, template) {
  editTemplates(({ [key]: _, ...others } = {}) =>
    template === undefined ? others : { ...others, [key]: template },
  );
}

async function sendLatest() {
  const { templates } = state;
  if (JSON.stringify(templates) === sent) return;
  await callWithoutWaiting("set_templates", { templates });
  sent = JSON.stringify(templates);
}

const send = () => holdCalls(enqueue(() => retry(sendLatest)));

const whose = () => $("#template-of", "select");
const field = () => $("#template", "textarea");

/** The shown tokenizer's own template. Typing it again is no edit. */
let original = "";

async function showTemplate() {
  const name = whose().value;
  if (!name || !$("#template-editor", "details").open) return;
  const { text, named, server } = await call("template", { name });
  if (name !== whose().value) return;
  original = text;
  field().hidden = Boolean(server);
  $("#template-on-server").hidden = !server;
  $("[data-do=restoreTemplate]").hidden = Boolean(server) && !hasEdit(templateKey(name));
  // The user's choice is a template's name, or else its text.
  const chosen = state.templates[templateKey(name)];
  const isName = Object.hasOwn(named, chosen ?? "");
  const shown = isName ? named[chosen] : (chosen ?? text);
  if (field().value !== shown) field().value = shown;
  const names = $("#template-name", "select");
  setOptions(names, ["", ...Object.keys(named)], isName ? chosen : "");
  names.options[0].text = "as the request needs";
  names.hidden = Object.keys(named).every((key) => key === "default");
}

const choose = (/** @type {string | undefined} */ template) =>
  setTemplate(templateKey(whose().value), template);

function restoreOriginal() {
  const key = templateKey(whose().value);
  const edit = state.templates[key];
  if (edit === undefined) return;
  choose(undefined);
  const undo = button("Undo", () => {
    setTemplate(key, edit);
    field().focus();
  });
  $("#template-restored").replaceChildren(`Restored for ${key}. `, undo);
}

export function connectTemplates() {
  watch(["tokenizers"], () => {
    const before = whose().value;
    // The one being worked on stays. Otherwise the newest column is the likeliest to be wanted.
    const stays = $("#template-editor", "details").open && state.tokenizers.includes(before);
    setOptions(whose(), state.tokenizers, stays ? before : state.tokenizers.at(-1));
    attempt(showTemplate);
  });
  onForgotten(() => {
    sent = "{}";
    send();
  });
  watch(["templates"], () => {
    send();
    tokenizersChanged();
    $("#template-restored").replaceChildren();
    if (state.templates[templateKey(whose().value)] !== field().value) attempt(showTemplate);
  });
  whose().onchange = () => attempt(showTemplate);
  $("#template-editor").ontoggle = () => attempt(showTemplate);
  $("#template-name").onchange = () => choose($("#template-name", "select").value || undefined);
  field().oninput = () => choose(field().value === original ? undefined : field().value);
  onAction({ restoreTemplate: restoreOriginal });
}
