// Saved pages, in the browser's own storage. A page is a few named strings, its parts.
//
// They go to IndexedDB, which is roomy but may not finish a write while the page closes. So what it
// does not hold yet is then put in localStorage, which is small but immediate: the journal.

const NAME = "tokenizer-explorer";
// Of the layout below. It is IndexedDB's version too, so an older release leaves a newer one's alone.
const VERSION = 1;
const MOST_PAGES = 20;
const STORES = ["pages", "parts", "uploads"];

/** @typedef {Record<string, string>} Parts */
/** @typedef {Map<string, File>} Files by path */
/** @typedef {{id: string, used: number, uploads: string[]}} Page */

export const keyFor = (/** @type {string} */ name) => `${NAME}.${VERSION}.${name}`;
const journalOf = (/** @type {string} */ id) => keyFor(`journal.${id}`);
const partsOf = (/** @type {string} */ id) => IDBKeyRange.bound([id], [id, []]);

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {IDBDatabase} */
let database;

export async function openStorage() {
  const request = indexedDB.open(NAME, VERSION);
  request.onupgradeneeded = () => {
    for (const name of STORES) request.result.createObjectStore(name);
  };
  database = await answer(request);
  database.onversionchange = () => database.close();
}

/** @typedef {Record<"pages" | "parts" | "uploads", IDBObjectStore>} Stores */

/** All of it happens, or none. @template T @param {(stores: Stores) => T | Promise<T>} work */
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

/** @returns {Promise<Parts | null>} */
export async function readPage(/** @type {string} */ id) {
  const [keys, values] = await transact(({ parts }) =>
    Promise.all([answer(parts.getAllKeys(partsOf(id))), answer(parts.getAll(partsOf(id)))]),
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
 * @param {string[]} uploads the keys of those that it needs
 */
export const writePage = (id, page, before, uploads) =>
  transact(async (stores) => {
    // Another tab may have deleted it.
    const exists = await answer(stores.pages.count(id));
    for (const [name, value] of Object.entries(page)) {
      if (!exists || value !== before[name]) stores.parts.put(value, [id, name]);
    }
    stores.pages.put({ id, used: Date.now(), uploads }, id);
    await tidy(stores);
  });

/** Deletes the pages that were used longest ago, and the uploads that no page needs. */
async function tidy(/** @type {Stores} */ { pages, parts, uploads }) {
  const newestFirst = /** @type {Page[]} */ (await answer(pages.getAll()));
  newestFirst.sort((a, b) => b.used - a.used);
  for (const { id } of newestFirst.splice(MOST_PAGES)) {
    pages.delete(id);
    parts.delete(partsOf(id));
    localStorage.removeItem(journalOf(id));
  }
  const needed = new Set(newestFirst.flatMap((page) => page.uploads));
  for (const key of await answer(uploads.getAllKeys())) {
    if (!needed.has(String(key))) uploads.delete(key);
  }
}

/** @returns {Promise<Files | undefined>} */
export const readUpload = (/** @type {string} */ key) =>
  transact(({ uploads }) => answer(uploads.get(key)));

export const writeUpload = (/** @type {string} */ key, /** @type {Files} */ files) =>
  transact(async ({ uploads }) => {
    if (!(await answer(uploads.count(key)))) uploads.put(files, key);
  });

export async function eraseAll() {
  await transact((stores) => {
    for (const store of Object.values(stores)) store.clear();
  });
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(NAME)) localStorage.removeItem(key);
  }
}

/** @typedef {{head: number, tail: number, middle: string}} Edit */

/** The one edit that turns any of these into `wanted`. @returns {Edit} */
export function editTo(/** @type {string} */ wanted, /** @type {string[]} */ olds) {
  const shortest = Math.min(wanted.length, ...olds.map((old) => old.length));
  let head = shortest;
  for (const old of olds) {
    let same = 0;
    while (same < head && old[same] === wanted[same]) same++;
    head = same;
  }
  let tail = shortest - head;
  for (const old of olds) {
    let same = 0;
    while (same < tail && old[old.length - 1 - same] === wanted[wanted.length - 1 - same]) same++;
    tail = same;
  }
  return { head, tail, middle: wanted.slice(head, wanted.length - tail) };
}

export const edited = (/** @type {string} */ old, /** @type {Edit} */ { head, tail, middle }) =>
  old.slice(0, head) + middle + old.slice(old.length - tail);

/**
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
