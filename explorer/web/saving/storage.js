// Saved pages, in the browser's own storage. A page is a few named strings, its parts.
//
// They go to IndexedDB, which is roomy but may not finish a write while the page closes. So what it
// does not hold yet is then put in localStorage, which is small but immediate: the journal.

import { commonPrefix, commonSuffix } from "../core/common_ends.js";

const NAME = "tokenizer-explorer";
// The format's version. It is IndexedDB's too, so an older release leaves a newer one's pages alone.
const VERSION = 2;
const MOST_PAGES = 20;
const STORES = ["pages", "parts", "uploads"];

/** @typedef {Record<string, string>} Parts */
/** @typedef {Map<string, File>} Files by path */
/** @typedef {{id: string, used: number, uploads: string[]}} Page */

/** A key in localStorage or sessionStorage. These have not changed since version 1. */
export const keyFor = (/** @type {string} */ name) => `${NAME}.1.${name}`;
const journalOf = (/** @type {string} */ id) => keyFor(`journal.${id}`);
const partsOf = (/** @type {string} */ id) => IDBKeyRange.bound([id], [id, []]);

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {IDBDatabase} */
let database;

export async function openStorage() {
  const request = indexedDB.open(NAME, VERSION);
  request.onupgradeneeded = ({ oldVersion }) => {
    if (!oldVersion) for (const name of STORES) request.result.createObjectStore(name);
  };
  database = await resultOf(request);
  database.onversionchange = () => database.close();
}

/** @typedef {Record<"pages" | "parts" | "uploads", IDBObjectStore>} Stores */

/** Runs `work` in one transaction. @template T @param {(stores: Stores) => T | Promise<T>} work */
async function transact(work) {
  const transaction = database.transaction(STORES, "readwrite");
  const finished = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const [pages, parts, uploads] = STORES.map((name) => transaction.objectStore(name));
  const [result] = await Promise.all([(async () => work({ pages, parts, uploads }))(), finished]);
  return result;
}

/** @returns {Promise<Page[]>} */
const newestFirst = async (/** @type {IDBObjectStore} */ pages) =>
  (await resultOf(pages.getAll())).sort((a, b) => b.used - a.used);

/** The ids of the saved pages, the last used first. */
export const pageIds = async () =>
  (await transact(({ pages }) => newestFirst(pages))).map(({ id }) => id);

/**
 * A saved page, with its journal applied.
 * @param {string} id
 * @param {string} [part] the only one that is needed
 * @returns {Promise<Parts | null>}
 */
export async function readPage(id, part) {
  const range = part ? [id, part] : partsOf(id);
  const [keys, values] = await transact(({ parts }) =>
    Promise.all([resultOf(parts.getAllKeys(range)), resultOf(parts.getAll(range))]),
  );
  if (!keys.length) return null;
  /** @type {Parts} */
  const page = Object.fromEntries(keys.map((key, n) => [/** @type {any} */ (key)[1], values[n]]));
  const journal = JSON.parse(localStorage.getItem(journalOf(id)) ?? "{}");
  for (const [name, edit] of Object.entries(journal)) page[name] = edited(page[name] ?? "", edit);
  return page;
}

/**
 * @param {string} id
 * @param {Parts} page
 * @param {Parts} before what was written last, which is not written again
 * @param {string[]} uploads the keys of the uploads that the page needs
 */
export const writePage = (id, page, before, uploads) =>
  transact(async (stores) => {
    // Another tab may have deleted it.
    const exists = await resultOf(stores.pages.count(id));
    for (const [name, value] of Object.entries(page)) {
      if (!exists || value !== before[name]) stores.parts.put(value, [id, name]);
    }
    stores.pages.put({ id, used: Date.now(), uploads }, id);
    await evict(stores);
  });

/** Deletes the pages that were used longest ago, and the uploads that no page needs. */
async function evict(/** @type {Stores} */ { pages, parts, uploads }) {
  const kept = await newestFirst(pages);
  for (const { id } of kept.splice(MOST_PAGES)) {
    pages.delete(id);
    parts.delete(partsOf(id));
    localStorage.removeItem(journalOf(id));
  }
  const needed = new Set(kept.flatMap((page) => page.uploads));
  for (const key of await resultOf(uploads.getAllKeys())) {
    if (!needed.has(String(key))) uploads.delete(key);
  }
}

/** @returns {Promise<Files | undefined>} */
export const readUpload = (/** @type {string} */ key) =>
  transact(({ uploads }) => resultOf(uploads.get(key)));

export const writeUpload = (/** @type {string} */ key, /** @type {Files} */ files) =>
  transact(async ({ uploads }) => {
    if (!(await resultOf(uploads.count(key)))) uploads.put(files, key);
  });

/** Erases every page and upload, and every key in localStorage but `spared`. */
export async function eraseAll(/** @type {string} */ spared) {
  await transact((stores) => {
    for (const store of Object.values(stores)) store.clear();
  });
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(NAME) && key !== spared) localStorage.removeItem(key);
  }
}

/** @typedef {{head: number, tail: number, middle: string}} Edit */

function codeUnits(/** @type {string} */ text) {
  const units = new Uint16Array(text.length);
  for (let at = 0; at < text.length; at++) units[at] = text.charCodeAt(at);
  return units;
}

/** The one edit that turns each of `olds` into `wanted`. @returns {Edit} */
export function editTo(/** @type {string} */ wanted, /** @type {string[]} */ olds) {
  const [fresh, ...earlier] = [wanted, ...olds].map(codeUnits);
  const head = Math.min(...earlier.map((old) => commonPrefix(old, fresh)));
  const tail = Math.min(...earlier.map((old) => commonSuffix(old, fresh, head)));
  return { head, tail, middle: wanted.slice(head, wanted.length - tail) };
}

export const edited = (/** @type {string} */ old, /** @type {Edit} */ { head, tail, middle }) =>
  old.slice(0, head) + middle + old.slice(old.length - tail);

/**
 * Puts in localStorage the edits that IndexedDB may lack.
 * @param {string} id
 * @param {Parts} page
 * @param {Parts[]} stored each version that IndexedDB may turn out to hold
 */
export function writeJournal(id, page, stored) {
  /** @type {Record<string, Edit>} */
  const journal = {};
  for (const [name, value] of Object.entries(page)) {
    const olds = stored.map((version) => version[name] ?? "");
    if (olds.some((old) => old !== value)) journal[name] = editTo(value, olds);
  }
  localStorage.removeItem(journalOf(id));
  if (Object.keys(journal).length) localStorage.setItem(journalOf(id), JSON.stringify(journal));
}

export const hasJournal = (/** @type {string} */ id) =>
  localStorage.getItem(journalOf(id)) !== null;
