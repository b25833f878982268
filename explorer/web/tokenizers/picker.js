// The picker: the list of tokenizers from which a column is added or swapped.

import { $, action, all, attempt, button, make, onAction, withSuggestions } from "../core/dom.js";
import { call } from "../core/server.js";
import { config, state, tokenizersChanged, watch } from "../core/state.js";
import { events } from "../explore/viewer.js";
import { setTemplate } from "../inputs/templates.js";
import { keep } from "../saving/saving.js";
import { addColumns, removeColumn, replaceColumn, replaceFailedDefault } from "./columns.js";
import { baseName, deleteTokenizer, isRecipe, ownNames } from "./user_tokenizers.js";

/** @type {Map<string, () => void>} For each deleted tokenizer, what brings it back. */
const deleted = new Map();
/** Names outside the catalogue that were used here, so that they can be picked again. */
const others = new Set();
/** The column that the list was opened to swap, if any. */
let swapping = "";

function choose(/** @type {string} */ name) {
  if (swapping) {
    replaceColumn(swapping, name);
    $("#picker", "dialog").close();
    $("#chips").children[state.tokenizers.indexOf(name)]?.querySelector("span")?.focus();
  } else if (state.tokenizers.includes(name) || state.tokenizers.length < config.limits.columns) {
    addColumns([name]);
  } else throw new Error(`There are at most ${config.limits.columns} columns. Untick one first.`);
}

/** Deletes a tokenizer, with its columns and the edits of its chat template. */
async function deleteWithColumns(/** @type {string} */ name) {
  const isIts = (/** @type {string} */ column) => baseName(column) === name;
  const shown = state.tokenizers.filter(isIts);
  if (state.tokenizers.every(isIts)) throw new Error("One column must stay. Add another first.");
  const edits = Object.entries(state.templates).filter(([key]) => isIts(key));
  const restore = await deleteTokenizer(name);
  shown.forEach(removeColumn);
  for (const [key] of edits) setTemplate(key);
  others.delete(name);
  if (restore) {
    deleted.set(name, () => {
      restore();
      for (const [key, template] of edits) setTemplate(key, template);
      addColumns(shown);
    });
  }
  showChoices(`Undo deleting ${name}`);
}

function deletedRow(/** @type {string} */ name) {
  const bringBack = () => {
    deleted.get(name)?.();
    deleted.delete(name);
    showChoices(`Delete ${name}`);
  };
  const undo = button("Undo", bringBack, { class: "link", "aria-label": `Undo deleting ${name}` });
  return make("li", {}, make("span", { class: "quiet" }, `${name} was deleted.`), undo);
}

function choice(/** @type {string} */ name, /** @type {string} */ about) {
  if (deleted.has(name) && !ownNames().includes(name)) return deletedRow(name);
  const box = /** @type {HTMLInputElement} */ (make("input", { type: "checkbox", value: name }));
  box.checked = state.tokenizers.includes(name);
  box.disabled = box.checked && Boolean(swapping);
  box.onchange = async () => {
    await attempt(() => (box.checked ? choose(name) : removeColumn(name)), $("#picker-status"));
    box.checked = state.tokenizers.includes(name);
  };
  const words = [make("b", {}, name), make("span", { class: "quiet" }, about)];
  const label = make("label", {}, box, ...words);
  if (!ownNames().includes(name)) return make("li", {}, label);
  const onDelete = () => attempt(() => deleteWithColumns(name), $("#picker-status"));
  const remove = button("Delete", onDelete, { class: "link", "aria-label": `Delete ${name}` });
  const edit = action("Edit", "editRecipe", name, { "aria-label": `Edit ${name}` });
  return make("li", {}, label, isRecipe(name) ? edit : "", remove);
}

/** A name without case, spaces or punctuation, so that "GPT 4" is "gpt-4". */
const letters = (/** @type {string} */ name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Whether this is a tokenizer's own name, or that of a model that uses it. */
const isCalled = (/** @type {string} */ name, /** @type {string} */ search) =>
  [name, ...(config.usedBy[name] ?? [])].map(letters).includes(search);

/** @param {string} [focused] the label of the button that replaces the one just pressed */
function showChoices(focused) {
  const typed = $("#picker-search", "input").value;
  const search = letters(typed);
  /** @type {Map<string, string>} */
  const every = new Map();
  const own = [...ownNames(), ...deleted.keys()].sort();
  for (const name of own) every.set(name, "Yours, kept in this browser.");
  for (const name of [...config.launched, ...others]) {
    const origin = config.launched.includes(name) ? "Named at the launch." : "Added in this page.";
    if (!every.has(name)) every.set(name, config.models[name] ?? origin);
  }
  for (const [name, about] of Object.entries(config.catalogue)) every.set(name, about);
  for (const [model, name] of search ? Object.entries(config.models) : []) {
    every.set(model, `A model behind an API. It uses ${name}.`);
  }
  const items = [...every]
    .filter((words) =>
      [...words, ...(config.usedBy[words[0]] ?? [])].map(letters).join(" ").includes(search),
    )
    .sort(([a], [b]) => Number(isCalled(b, search)) - Number(isCalled(a, search)))
    .map(([name, about]) => choice(name, about));
  // A Hub repo may have any word in its name.
  const absent = Object.keys(config.unpublished).find((word) => search.includes(word));
  const why = absent && !typed.includes("/") ? config.unpublished[absent] : "";
  if (why || !items.length) {
    items.unshift(make("li", { class: "quiet" }, why || "Press Enter to load it by this name."));
  }
  $("#picker-list").replaceChildren(...items);
  all("#picker-list button")
    .find(({ ariaLabel }) => ariaLabel === focused)
    ?.focus();
}

/** Adds the typed name. An unknown one is refused here, before it takes a column. */
async function chooseTyped() {
  const typed = $("#picker-search", "input").value.trim();
  const matches = [...$("#picker-list").querySelectorAll("input")].map((box) => box.value);
  if (!typed) return;
  const isPlain =
    matches.length === 1 || (matches.length > 1 && isCalled(matches[0], letters(typed)));
  const isListed = isPlain && !typed.includes("/") && !matches.includes(typed);
  const { name, problem, meant } = await call("resolve", { name: isListed ? matches[0] : typed });
  if (!problem) {
    choose(name);
    return $("#picker", "dialog").close();
  }
  if (!matches.length) $("#picker-list").replaceChildren();
  const accept = (/** @type {string} */ other) => {
    $("#picker-search", "input").value = other;
    showChoices();
    $("#picker-form", "form").requestSubmit();
  };
  const words = withSuggestions(problem, meant, (other) => button(other, () => accept(other)));
  $("#picker-status").replaceChildren(make("span", { class: "problem" }, ...words));
}

function openPicker(replaced = "") {
  swapping = replaced;
  $("#picker-title").textContent = replaced
    ? `Swap ${replaced} for another`
    : `Choose up to ${config.limits.columns} tokenizers`;
  $("#picker-search", "input").value = "";
  $("#picker-status").textContent = "";
  showChoices();
  $("#picker", "dialog").showModal();
}

export function connectPicker() {
  watch(["tokenizers"], () => {
    const isKnown = (/** @type {string} */ name) =>
      name in config.catalogue || ownNames().includes(name);
    for (const name of state.tokenizers) if (!isKnown(name)) others.add(name);
  });
  keep({
    clear: () => {
      deleted.clear();
      others.clear();
    },
  });
  events.addEventListener("drawn", (event) =>
    replaceFailedDefault(/** @type {CustomEvent} */ (event).detail),
  );
  $("#picker-search").oninput = () => {
    $("#picker-status").textContent = "";
    showChoices();
  };
  $("#picker-form").onsubmit = (event) => {
    event.preventDefault();
    attempt(chooseTyped, $("#picker-status"));
  };
  onAction({
    pick: () => openPicker(),
    swap: ({ name }) => openPicker(name),
    replaceColumn: ({ name = "", with: fresh = "" }) => replaceColumn(name, fresh),
    addColumn: ({ name = "", after }) => addColumns([name], after),
    reload: async ({ name }) => {
      await call("reload", { name });
      tokenizersChanged();
    },
  });
}
