// Each tokenizer's chat template: to read, to choose by name, or to edit.

import { $, attempt, button, make, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { setTemplate, templateKey } from "./edited_templates.js";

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
  $("[data-do=restoreTemplate]").hidden =
    Boolean(server) && !(templateKey(name) in state.templates);
  // The user's choice is a template's name, or else its text.
  const chosen = state.templates[templateKey(name)];
  const isName = Object.hasOwn(named, chosen ?? "");
  const shown = isName ? named[chosen] : (chosen ?? text);
  if (field().value !== shown) field().value = shown;
  const names = $("#template-name", "select");
  const options = Object.keys(named).map((value) => make("option", { value }, value));
  names.replaceChildren(make("option", { value: "" }, "as the request needs"), ...options);
  names.value = isName ? chosen : "";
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
    const options = state.tokenizers.map((name) => make("option", { value: name }, name));
    whose().replaceChildren(...options);
    // The one being worked on stays. Otherwise the newest column is the likeliest to be wanted.
    const stays = $("#template-editor", "details").open && state.tokenizers.includes(before);
    whose().value = stays ? before : (state.tokenizers.at(-1) ?? "");
    attempt(showTemplate);
  });
  watch(["templates"], () => {
    $("#template-restored").replaceChildren();
    if (state.templates[templateKey(whose().value)] !== field().value) attempt(showTemplate);
  });
  whose().onchange = () => attempt(showTemplate);
  $("#template-editor").ontoggle = () => attempt(showTemplate);
  $("#template-name").onchange = () => choose($("#template-name", "select").value || undefined);
  field().oninput = () => choose(field().value === original ? undefined : field().value);
  onAction({ restoreTemplate: restoreOriginal });
}
