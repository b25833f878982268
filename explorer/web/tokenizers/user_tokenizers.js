// The user's own tokenizers. The browser keeps them, and sends them to a server that lacks them.

import { messageOf, notice } from "../core/dom.js";
import { call, callWithoutWaiting, holdCalls, onForgotten, retry, upload } from "../core/server.js";
import { config, state, tokenizersChanged, watch } from "../core/state.js";
import { outdateTabs } from "../core/tabs.js";
import { changed, keep, storedUpload, storeUpload } from "../saving/saving.js";
import { droppedWeights, offerWeights } from "../weights/dropped.js";

/** @type {Map<string, {upload: string, member: string}>} `member` is where in the upload it is. */
let uploaded = new Map();
/** @type {Map<string, string>} */
let recipes = new Map();
/** @type {Promise<unknown>} A new tokenizer waits for this, or it might take an unsent name. */
let sending = Promise.resolve();
/** @type {Set<string>} Deleted tokenizers, which earlier work or another tab may still name. */
let deleted = new Set();

// The name of the tokenizer that a recipe builds on.
const BASE = /(?<=^\s*base\s*=\s*["'](transformers:)?)(?!transformers:)[^"'\n]+/m;
const listed = (/** @type {Iterable<unknown>} */ items) => JSON.stringify([...items]);
export const ownNames = () => [...uploaded.keys(), ...recipes.keys()];

export const isRecipe = (/** @type {string} */ name) => recipes.has(name);
/** Whether the user brought this tokenizer: in the page, or as a file on the command line. */
export const isOwn = (/** @type {string} */ name) =>
  ownNames().includes(name) || (config.launched.includes(name) && !(name in config.catalogue));

/** The name of a column's tokenizer, also where transformers loads it. */
export const baseName = (/** @type {string} */ column) => column.replace(/^transformers:/, "");

export const isDeleted = (/** @type {string} */ column) =>
  deleted.has(baseName(column)) && !isOwn(baseName(column));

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

/** Adds a link's recipes, and loads none. @returns the names that they were given here */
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

/** Deletes a tokenizer. @returns a function that brings it back, if its files could be read */
export async function deleteTokenizer(/** @type {string} */ name) {
  const where = uploaded.get(name);
  const recipe = recipes.get(name);
  const weights = droppedWeights.get(name) ?? [];
  const files = where && (await storedUpload(where.upload).catch(() => undefined));
  await call("delete_tokenizers", { names: [name] });
  uploaded.delete(name);
  recipes.delete(name);
  deleted.add(name);
  offerWeights(name, []);
  changed();
  if (!files && !recipe) return;
  return () => {
    if (where && files) uploaded.set(name, { ...where, upload: storeUpload(files) });
    if (recipe) recipes.set(name, recipe);
    offerWeights(name, weights);
    resend([name], [name]);
    changed({ large: true });
    tokenizersChanged();
  };
}

/** @param {string} what @param {() => Promise<unknown>} send */
async function sendOrReport(what, send, outcome = "restored") {
  try {
    await retry(send);
  } catch (error) {
    notice("unsent", `${what} could not be ${outcome}. ${messageOf(error)}`, { problem: true });
  }
}

async function sendUploads(/** @type {string[]} */ names) {
  const wanted = [...uploaded].filter(([name]) => names.includes(name));
  for (const [key, members] of Map.groupBy(wanted, ([, where]) => where.upload)) {
    const about = Object.fromEntries(members.map(([name, where]) => [name, where.member]));
    const send = async () => upload("kept_tokenizer", await storedUpload(key), { about });
    await sendOrReport(Object.keys(about).join(", "), send);
  }
}

/** Sends the tokenizers that the server lacks. Calls wait only for those that `columns` need. */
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

/**
 * Adds a saved page's tokenizers to those that are here. One whose name is taken gets a number.
 * @returns {Map<string, string>} the names that they were given
 */
export function restoreTokenizers(/** @type {Record<string, string>} */ parts) {
  const [present, given] = [ownNames(), new Map()];
  const theirDeleted = JSON.parse(parts.deleted ?? "[]");
  /** @type {<Value>(own: Map<string, Value>, wanted: string, value: Value) => void} */
  const add = (own, wanted, value) => {
    // If both pages have deleted a name, this is a later tokenizer of that name.
    if (isDeleted(wanted) && !theirDeleted.includes(wanted)) return;
    const isOther = (/** @type {string} */ name) =>
      ownNames().includes(name) && JSON.stringify(own.get(name)) !== JSON.stringify(value);
    let name = wanted;
    for (let number = 2; isOther(name); number++) name = `${wanted} (${number})`;
    own.set(name, value);
    given.set(wanted, name);
  };
  for (const [name, where] of JSON.parse(parts.uploaded)) add(uploaded, name, where);
  for (const [name, text] of JSON.parse(parts.recipes))
    add(
      recipes,
      name,
      text.replace(BASE, (/** @type {string} */ base) => given.get(base) ?? base),
    );
  deleted = new Set([...theirDeleted, ...deleted]);
  const lacking = ownNames().filter((name) => !present.includes(name));
  resend(JSON.parse(parts.settings).tokenizers, lacking);
  return given;
}

/** These settings, with each tokenizer under the name that it was given here. */
export function renamed(
  /** @type {typeof state} */ settings,
  /** @type {Map<string, string>} */ given,
) {
  const rename = (/** @type {string} */ column) => {
    const name = baseName(column);
    return column.slice(0, -name.length) + (given.get(name) ?? name);
  };
  const edits = Object.entries(settings.templates).map(([name, edit]) => [rename(name), edit]);
  const [tokenizers, twoOf] = [settings.tokenizers.map(rename), rename(settings.twoOf)];
  return { ...settings, tokenizers, twoOf, templates: Object.fromEntries(edits) };
}

export function connectUserTokenizers() {
  watch(["edition"], outdateTabs);
  onForgotten(() => {
    resend(state.tokenizers);
    tokenizersChanged();
  });
  keep({
    read: () => ({
      uploaded: listed(uploaded),
      recipes: listed(recipes),
      deleted: listed(deleted),
    }),
    uploads: () => [...uploaded.values()].map((where) => where.upload),
    clear: () => {
      const names = ownNames();
      [uploaded, recipes, deleted] = [new Map(), new Map(), new Set()];
      // After an Undo, every `call` waits for `sending`, of which this is a part.
      const erase = () => callWithoutWaiting("delete_tokenizers", { names });
      sending = sending.then(() =>
        sendOrReport("Your tokenizers", erase, "erased from the server"),
      );
    },
  });
}
