// What the user has chosen. The text itself lives in the editor.

import { all } from "./dom.js";
import { DEFAULTS } from "./settings.js";

/** @typedef {import("./settings.js").State} State */
export const state = structuredClone(DEFAULTS);

/** The reply to the `start` call. */
export const config = {
  catalogue: /** @type {Record<string, string>} */ ({}),
  models: /** @type {Record<string, string>} */ ({}),
  usedBy: /** @type {Record<string, string[]>} */ ({}),
  unpublished: /** @type {Record<string, string>} */ ({}),
  launched: /** @type {string[]} */ ([]),
  defaults: /** @type {string[]} */ ([]),
  spares: /** @type {string[]} */ ([]),
  palette: /** @type {string[]} */ ([]),
  limits: /** @type {Record<string, number>} */ ({}),
  fileNames: /** @type {Record<string, string>} */ ({}),
  examples: /** @type {{name: string, text: string}[]} */ ([]),
  recipe: "",
};

/** @type {{keys: string[], listener: () => void}[]} */
const watchers = [];

/** @param {(keyof State | "edition")[]} keys @param {() => void} listener */
export function watch(keys, listener) {
  watchers.push({ keys, listener });
}

function notify(/** @type {object} */ changes) {
  for (const { keys, listener } of watchers) if (keys.some((key) => key in changes)) listener();
}

/** Tells the watchers of "edition" that a tokenizer was edited or reloaded under the same name. */
export const tokenizersChanged = () => notify({ edition: true });

export function update(/** @type {Partial<State>} */ changes) {
  Object.assign(state, changes);
  showInControls();
  notify(changes);
}

/** As `update`, but it skips the watchers of a key whose value is the same. */
export function updateDiffering(/** @type {Partial<State>} */ changes) {
  const differing = Object.entries(changes).filter(
    ([key, value]) =>
      JSON.stringify(value) !== JSON.stringify(state[/** @type {keyof State} */ (key)]),
  );
  update(Object.fromEntries(differing));
}

function showInControls() {
  document.body.dataset.mode = state.mode;
  for (const control of /** @type {HTMLInputElement[]} */ (all("[data-setting]"))) {
    const value = state[/** @type {keyof State} */ (control.dataset.setting)];
    if (control.type === "radio") control.checked = control.value === value;
    else if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = String(value);
  }
}

export function bindControls() {
  document.addEventListener("input", ({ target }) => {
    const { dataset, type, checked, value } = /** @type {HTMLInputElement} */ (target);
    if (dataset.setting) update({ [dataset.setting]: type === "checkbox" ? checked : value });
  });
}
