// The user's own tokenizers. The browser keeps them, and sends them to a server that lacks them.

import { messageOf, notice } from "../core/dom.js";
import { call, callWithoutWaiting, holdCalls, onForgotten, retry, upload } from "../core/server.js";
import { config, state } from "../core/state.js";
import { outdateTabs } from "../core/tabs.js";
import { inputChanged } from "../explore/viewer.js";
import { setTemplate } from "../inputs/edited_templates.js";
import { changed, keep, storedUpload, storeUpload } from "../saving/saving.js";
import { droppedWeights, offerWeights } from "../weights/dropped.js";
import { addColumns, removeColumn } from "./columns.js";

/** @type {Map<string, {upload: string, member: string}>} `member` is where in the upload it is. */
let uploaded = new Map();
/** @type {Map<string, string>} */
let recipes = new Map();
/** @type {Promise<unknown>} Until the server has them all, it may give their names to others. */
let sending = Promise.resolve();
/** @type {Map<string, () => void>} For each deleted tokenizer, what brings it back. */
export const deleted = new Map();

const toPairs = (/** @type {Map<string, unknown>} */ map) => JSON.stringify([...map]);
export const ownNames = () => [...uploaded.keys(), ...recipes.keys()];

export const isRecipe = (/** @type {string} */ name) => recipes.has(name);
/** Whether the user brought this tokenizer: in the page, or as a file on the command line. */
export const isOwn = (/** @type {string} */ name) =>
  ownNames().includes(name) || (config.launched.includes(name) && !(name in config.catalogue));

/** Refreshes every view, because a name now means another tokenizer. */
export function tokenizersChanged() {
  inputChanged();
  outdateTabs();
}

/** Saves the files of a tokenizer that the server already has under this name. */
export function keepFiles(/** @type {string} */ name, /** @type {Map<string, File>} */ files) {
  uploaded.set(name, { upload: storeUpload(files), member: "." });
  changed({ large: true });
}

/** @returns {Promise<{names: string[], problems: string[]}>} */
export async function addFiles(/** @type {Map<string, File>} */ files) {
  await sending;
  const { members, problems } = await upload("tokenizer", files);
  const key = storeUpload(files);
  for (const [name, member] of members) uploaded.set(name, { upload: key, member });
  changed({ large: true });
  return { names: members.map((/** @type {string[]} */ [name]) => name), problems };
}

/**
 * @param {string} text
 * @param {{name?: string, replacing?: string}} [options] `name` is for a recipe that states none
 * @returns {Promise<string>} the name that it was given
 */
export async function addRecipe(text, options) {
  await sending;
  const added = await call("add_recipe", { text, ...options });
  recipes.set(added.name, added.text);
  changed();
  tokenizersChanged();
  return added.name;
}

/** Takes in a link's recipes, loading none. @returns the names that they were given here */
export async function adoptRecipes(/** @type {[string, string][]} */ linked) {
  /** @type {Map<string, string>} */
  const given = new Map();
  if (!linked.length) return given;
  await sending;
  const { adopted } = await call("adopt_recipes", { recipes: linked });
  linked.forEach(([wanted], index) => {
    const [name, text] = adopted[index];
    recipes.set(name, text);
    given.set(wanted, name);
  });
  return given;
}

/** Deletes a tokenizer, with its columns and edits. Memory keeps them for Undo. */
export async function forget(/** @type {string} */ name) {
  const isIts = (/** @type {string} */ column) => column.replace(/^transformers:/, "") === name;
  const shown = state.tokenizers.filter(isIts);
  if (shown.length === state.tokenizers.length) {
    throw new Error("One column must stay. Add another first.");
  }
  const where = uploaded.get(name);
  const recipe = recipes.get(name);
  const weights = droppedWeights.get(name) ?? [];
  const files = where && (await storedUpload(where.upload).catch(() => undefined));
  const edits = Object.entries(state.templates).filter(([key]) => isIts(key));
  await call("delete_tokenizers", { names: [name] });
  shown.forEach(removeColumn);
  uploaded.delete(name);
  recipes.delete(name);
  offerWeights(name, []);
  for (const [key] of edits) setTemplate(key);
  changed();
  if (!files && !recipe) return;
  deleted.set(name, () => {
    deleted.delete(name);
    if (where && files) uploaded.set(name, { ...where, upload: storeUpload(files) });
    if (recipe) recipes.set(name, recipe);
    offerWeights(name, weights);
    resend([name], [name]);
    for (const [key, template] of edits) setTemplate(key, template);
    addColumns(shown);
    changed({ large: true });
    tokenizersChanged();
  });
}

/** @param {string} what @param {() => Promise<unknown>} send */
async function sendOrReport(what, send) {
  try {
    await retry(send);
  } catch (error) {
    notice("unsent", `${what} could not be restored. ${messageOf(error)}`, { problem: true });
  }
}

async function sendUploads(/** @type {string[]} */ names) {
  const wanted = [...uploaded].filter(([name]) => names.includes(name));
  for (const key of new Set(wanted.map(([, where]) => where.upload))) {
    const members = wanted.filter(([, where]) => where.upload === key);
    const list = JSON.stringify(
      Object.fromEntries(members.map(([name, where]) => [name, where.member])),
    );
    await sendOrReport(members.map(([name]) => name).join(", "), async () =>
      upload("kept_tokenizer", [
        ["names.json", new File([list], "names.json")],
        ...(await storedUpload(key)),
      ]),
    );
  }
}

/** Sends those that the server lacks. Calls wait only for those that `columns` may need. */
function resend(/** @type {string[]} */ columns, lacking = ownNames()) {
  if (!lacking.length) return;
  const mentions = [
    ...columns,
    ...recipes.values(),
    ...new URLSearchParams(location.search).values(),
  ];
  const names = lacking.filter((name) => uploaded.has(name));
  const urgent = names.filter((name) => mentions.some((text) => text.includes(name)));
  const later = names.filter((name) => !urgent.includes(name));
  const first = sending.then(async () => {
    await sendUploads(urgent);
    // A recipe that is there already may have been waiting for its base.
    const affected = [...recipes].filter(([name, text]) =>
      lacking.some((other) => other === name || text.includes(other)),
    );
    if (!affected.length) return;
    await sendOrReport("Your recipes", () =>
      callWithoutWaiting("restore_recipes", { recipes: affected }),
    );
  });
  holdCalls(first);
  sending = first.then(async () => {
    await sendUploads(later);
    const isShown = (/** @type {string} */ name) =>
      state.tokenizers.some((column) => column.endsWith(name));
    if (later.some(isShown)) tokenizersChanged();
  });
}

export function connectUserTokenizers() {
  onForgotten(() => {
    resend(state.tokenizers);
    tokenizersChanged();
  });
  keep({
    read: () => ({ uploaded: toPairs(uploaded), recipes: toPairs(recipes) }),
    uploads: () => [...uploaded.values()].map((where) => where.upload),
    hasWork: () => recipes.size > 0,
    restore: (parts) => {
      uploaded = new Map([...JSON.parse(parts.uploaded), ...uploaded]);
      recipes = new Map([...JSON.parse(parts.recipes), ...recipes]);
      resend(JSON.parse(parts.settings).tokenizers);
    },
    clear: () => {
      const names = ownNames();
      [uploaded, recipes] = [new Map(), new Map()];
      deleted.clear();
      const erase = () => retry(() => call("delete_tokenizers", { names }));
      sending = sending.then(erase).catch(() => {});
    },
  });
}
