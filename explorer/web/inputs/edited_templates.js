// A column's edited chat template. The server makes it part of the column, so every tab uses it.

import { attempt, make } from "../core/dom.js";
import { callWithoutWaiting, holdCalls, onForgotten, retry } from "../core/server.js";
import { state, tokenizersChanged, watch } from "../core/state.js";
import { editTemplates } from "../saving/work.js";

/** The edits that the server has, in JSON. */
let sent = "{}";
let sending = Promise.resolve();

const hasEdit = (/** @type {string} */ name) => Object.hasOwn(state.templates, name);

/** A column's key in `state.templates`. `transformers:NAME` shares the edit of NAME. */
export function templateKey(/** @type {string} */ name) {
  const base = name.replace(/^transformers:/, "");
  return !hasEdit(name) && hasEdit(base) ? base : name;
}

const isEdited = (/** @type {string} */ name) => hasEdit(templateKey(name));

/** The mark that goes beside an edited column's name. */
export function editedMark(/** @type {string} */ name) {
  const title = "Every tab uses this column's edited chat template. Restore it under Chat.";
  return isEdited(name) ? make("span", { class: "edited", title }, "edited") : "";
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

function send() {
  sending = sending.then(() => attempt(() => retry(sendLatest)));
  holdCalls(sending);
}

export function connectEditedTemplates() {
  watch(["templates"], () => {
    send();
    tokenizersChanged();
  });
  onForgotten(() => {
    sent = "{}";
    send();
  });
}
