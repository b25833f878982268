// Each tokenizer's chat template: to read, to choose by name, or to edit.

import { $, attempt, make, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";

const whose = () => $("#template-of", "select");
const field = () => $("#template", "textarea");

async function showTemplate() {
  const name = whose().value;
  if (!name || !$("#template-editor", "details").open) return;
  const { text, named } = await call("template", { name });
  if (name !== whose().value) return;
  // The user's choice is a template's name, or else its text.
  const chosen = state.templates[name];
  const isName = Object.hasOwn(named, chosen ?? "");
  const shown = isName ? named[chosen] : (chosen ?? text);
  if (field().value !== shown) field().value = shown;
  const names = $("#template-name", "select");
  const options = Object.keys(named).map((value) => make("option", { value }, value));
  names.replaceChildren(make("option", { value: "" }, "as the request needs"), ...options);
  names.value = isName ? chosen : "";
  names.hidden = Object.keys(named).every((key) => key === "default");
}

function choose(/** @type {string | undefined} */ template) {
  const { [whose().value]: _, ...others } = state.templates;
  update({ templates: template === undefined ? others : { ...others, [whose().value]: template } });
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
  watch(
    ["templates"],
    () => state.templates[whose().value] === field().value || attempt(showTemplate),
  );
  whose().onchange = () => attempt(showTemplate);
  $("#template-editor").ontoggle = () => attempt(showTemplate);
  $("#template-name").onchange = () => choose($("#template-name", "select").value || undefined);
  field().oninput = () => choose(field().value);
  onAction({ restoreTemplate: () => choose(undefined) });
}
