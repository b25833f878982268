// The Train tab's form. What was typed in it is saved with the page.

import { $, all, closest, make } from "../core/dom.js";
import { state, watch } from "../core/state.js";
import { onTabDrawn } from "../core/tabs.js";
import { changed, keep } from "../saving/saving.js";

/** @type {Record<string, string>} By the fields' names. Empty until one is changed. */
let typed = {};

const form = () => $("#train-form", "form");
const values = () => /** @type {typeof typed} */ (Object.fromEntries(new FormData(form())));

export function readForm() {
  const { add, size, ...choices } = values();
  return { ...choices, size: Number((choices.base ? add : size).replace(/[\s,_]/g, "")) };
}

function showFields() {
  for (const element of all(".from-bytes", form())) element.hidden = Boolean(typed.base);
  for (const element of all(".from-base", form())) element.hidden = !typed.base;
}

function showForm() {
  if (!form()) return;
  const bases = $("[name=base]", "select", form());
  const names = new Set([...state.tokenizers, typed.base].filter(Boolean));
  const options = [...names].map((name) => make("option", { value: name }, name));
  bases.replaceChildren(bases.options[0], ...options);
  for (const [name, value] of Object.entries(typed))
    $(`[name=${name}]`, "input", form()).value = value;
  showFields();
}

function fill(/** @type {typeof typed} */ given) {
  typed = given;
  form()?.reset();
  showForm();
}

export function connectForm() {
  document.addEventListener("input", (event) => {
    if (!closest(event, "#train-form")) return;
    typed = values();
    showFields();
    changed();
  });
  watch(["tokenizers"], showForm);
  onTabDrawn("train", "#train-form", showForm);
  keep({
    read: () => ({ train: JSON.stringify(typed) }),
    restore: ({ train = "{}" }) => fill({ ...JSON.parse(train), ...typed }),
    clear: () => fill({}),
  });
}
