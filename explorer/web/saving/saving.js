// Keeps the page across a reload: which saved page is this tab's, and when it is written.

import { $, all, attempt, button, notice, onAction, randomKey } from "../core/dom.js";
import { callWithoutWaiting, holdCalls } from "../core/server.js";
import * as storage from "./storage.js";

// Megabytes take a moment to write, so that waits for a pause in the typing, but not for ever.
const PAUSE_MS = 1000;
const LONGEST_WAIT_MS = 20_000;
// The page that was changed last: in sessionStorage by this tab, and in localStorage by any.
const LAST = storage.keyFor("last");
// Set while a page is open in this tab. A duplicated tab finds it set.
const OPEN = storage.keyFor("open");
// When Start afresh was last pressed in any tab, and the same time again once that is undone.
const [ERASED, UNDONE] = [storage.keyFor("erased"), storage.keyFor("undone")];
const DOUBLE_CLICK_MS = 2000;

/**
 * A feature's share of the saved page. The feature calls `changed` after each change.
 * @typedef {object} Keeper
 * @property {() => storage.Parts} [read]
 * @property {(parts: storage.Parts) => unknown} [restore] is given the parts of all keepers
 * @property {(parts: storage.Parts, time: number) => unknown} [rescue] merges in a closed tab's work
 * @property {() => unknown} [clear]
 * @property {() => string[]} [uploads] the keys, from `storeUpload`, that the feature needs
 */
/** @type {Keeper[]} */
const keepers = [];
/** @type {Map<string, storage.Files>} */
const uploads = new Map();
/** Uploads that need no further attempt at storing. */
const handled = new Set();

export let id = randomKey();
let [available, started, timer, unsavedSince] = [false, false, 0, 0];
/** @type {storage.Parts[]} What IndexedDB holds, and then what is on its way there. */
let versions = [{}];
let writing = Promise.resolve();
/** @type {storage.Parts | null} What Start afresh erased, kept in memory for Undo. */
let erased = null;
/** The last value of ERASED that this tab has obeyed. */
let erasedAt = 0;
const lastErased = () => Number(localStorage.getItem(ERASED));
/** @type {Record<string, number>} By id, the time of the last change to this page and to each page merged into it. */
let includes = {};

export const keep = (/** @type {Keeper} */ keeper) => keepers.push(keeper);

/** @returns {storage.Parts} */
const snapshot = () =>
  Object.assign(
    { includes: JSON.stringify(includes) },
    ...keepers.map((keeper) => keeper.read?.()),
  );

const neededUploads = () => keepers.flatMap((keeper) => keeper.uploads?.() ?? []);

/** Saves files with the page. @returns {string} their key for `storedUpload` */
export function storeUpload(/** @type {storage.Files} */ files) {
  const key = randomKey();
  uploads.set(key, files);
  return key;
}

export async function storedUpload(/** @type {string} */ key) {
  const files = uploads.get(key) ?? (available ? await storage.readUpload(key) : undefined);
  if (!files) throw new Error("This browser did not keep its files. Drop them again.");
  uploads.set(key, files);
  return files;
}

/** @param {unknown} error @param {string} what */
function reportUnsaved(error, what = "work") {
  const { name } = /** @type {Error} */ (error ?? {});
  const why =
    {
      QuotaExceededError: "This browser's storage is full",
      VersionError: "This browser's storage belongs to a newer release of the explorer",
    }[name] ?? "This browser refuses to store anything for this page";
  const text = `${why}, so a reload will lose your ${what}. The page itself works as usual.`;
  notice(`unsaved-${what}`, text, { problem: true });
}

function save() {
  clearTimeout(timer);
  unsavedSince = 0;
  writing = writing.then(write).catch(reportUnsaved);
  return writing;
}

async function write() {
  if (lastErased() > erasedAt) {
    erasedAt = lastErased();
    await clear();
    notice(
      "afresh",
      "Start afresh was pressed in another tab, whose Undo brings this work back too.",
    );
  }
  const [page, needed] = [snapshot(), neededUploads()];
  const [before] = versions;
  versions = [before, page];
  try {
    await storage.writePage(id, page, before, needed);
    versions = [page];
  } catch (error) {
    versions = [before];
    throw error;
  }
  notice("unsaved-work");
  if (storage.hasJournal(id)) writeJournal();
  // Each upload has its own transaction, so the text is saved even if they do not fit.
  for (const key of needed) {
    const files = uploads.get(key);
    if (!files || handled.has(key)) continue;
    handled.add(key);
    storage.writeUpload(key, files).catch((error) => reportUnsaved(error, "upload"));
  }
}

/** @returns {boolean} whether the journal fitted in localStorage */
function writeJournal() {
  try {
    if (lastErased() <= erasedAt) storage.writeJournal(id, snapshot(), versions);
    return true;
  } catch {
    return false;
  }
}

/** Schedules a save. A change too `large` for the journal is written at once. */
export function changed({ large = false } = {}) {
  if (!started) return;
  includes[id] = Date.now();
  unsavedSince ||= Date.now();
  clearTimeout(timer);
  if (large || Date.now() - unsavedSince > LONGEST_WAIT_MS) save();
  else timer = setTimeout(save, PAUSE_MS);
  try {
    for (const store of [sessionStorage, localStorage]) {
      if (store.getItem(LAST) !== id) store.setItem(LAST, id);
    }
  } catch (error) {
    reportUnsaved(error);
  }
}

async function restore(/** @type {storage.Parts} */ page) {
  for (const keeper of keepers) await attempt(() => keeper.restore?.(page));
}

/** A saved page's `includes`. One from a release without them counts as changed long ago. */
const includesOf = (/** @type {string} */ source, /** @type {storage.Parts | null} */ page) =>
  /** @type {typeof includes} */ (page?.includes ? JSON.parse(page.includes) : { [source]: -1 });

/** Merges in the work of each closed tab that has changed since it was last merged. */
async function rescueClosedTabs(/** @type {string[]} */ ids) {
  // Without HTTPS or localhost there are no locks, and every tab counts as closed.
  const open = (await navigator.locks?.query())?.held?.map(({ name }) => name) ?? [];
  for (const other of ids.filter((other) => other !== id && !open.includes(other))) {
    const theirs = includesOf(other, await storage.readPage(other, "includes"));
    const isNewer = (/** @type {string} */ key) => theirs[key] > (includes[key] ?? -Infinity);
    const page = isNewer(other) && (await storage.readPage(other));
    if (!page) continue;
    const time = Math.max(theirs[other], 0);
    for (const keeper of keepers) await attempt(() => keeper.rescue?.(page, time));
    for (const key of Object.keys(theirs).filter(isNewer)) includes[key] = theirs[key];
  }
  includes = Object.fromEntries(Object.entries(includes).filter(([key]) => ids.includes(key)));
}

/** @returns {Promise<boolean>} whether this entry of the browser's history had a page of its own */
export async function restoreSaved() {
  try {
    await storage.openStorage();
    erasedAt = lastErased();
    const [own, ids] = [history.state?.saved, await storage.pageIds()];
    const wanted = [own, sessionStorage.getItem(LAST), localStorage.getItem(LAST), ...ids];
    const source = wanted.find((one) => ids.includes(one));
    const page = source && (await storage.readPage(source));
    // Any other is copied, so that no two tabs write to one page.
    if (page && source === own && !sessionStorage.getItem(OPEN)) id = own;
    sessionStorage.setItem(OPEN, "yes");
    available = true;
    if (!page) return false;
    includes = includesOf(source, page);
    await restore(page);
    await rescueClosedTabs(ids);
    return source === own;
  } catch (error) {
    reportUnsaved(error);
    return false;
  }
}

/** Begins to save changes. Until then, nothing counts as the user's change. */
export async function startSaving() {
  if (!available) return;
  await save();
  history.replaceState({ ...history.state, saved: id }, "");
  started = true;
  // The lock is held until the tab closes, which is how other tabs know that it is open.
  navigator.locks?.request(id, () => new Promise(() => {}));
  addEventListener("pageshow", () => {
    sessionStorage.setItem(OPEN, "yes");
    rewrite();
  });
  addEventListener("pagehide", () => {
    sessionStorage.removeItem(OPEN);
    writeJournal();
  });
  addEventListener("beforeunload", (event) => {
    if (writeJournal()) return;
    save();
    event.preventDefault();
  });
  document.addEventListener("visibilitychange", () => document.hidden && writeJournal());
  // A window opened beside this one hides nothing, and must start from the latest edit too.
  addEventListener("blur", writeJournal);
  // Another tab may have deleted this page meanwhile.
  addEventListener("focus", rewrite);
  addEventListener("storage", async ({ key, newValue }) => {
    if (!newValue || (key !== ERASED && key !== UNDONE)) return;
    await rewrite();
    if (key === UNDONE && Number(newValue) === erasedAt) undoErasing();
  });
}

function rewrite() {
  handled.clear();
  return save();
}

async function undoErasing() {
  const page = erased;
  erased = null;
  notice("afresh");
  if (page) await restore(page);
  changed({ large: true });
}

/** Empties this tab. Its work stays in memory, for Undo. */
async function clear() {
  erased = snapshot();
  holdCalls(callWithoutWaiting("start_afresh"));
  await Promise.allSettled(neededUploads().map(storedUpload));
  $("#notices").replaceChildren();
  for (const dialog of all("dialog")) /** @type {HTMLDialogElement} */ (dialog).close();
  for (const keeper of keepers) await attempt(() => keeper.clear?.());
}

async function startAfresh() {
  // After a double click, Undo must not bring back the blank page of the first click.
  if (erased && Math.abs(Date.now() - erasedAt) < DOUBLE_CLICK_MS) return;
  erasedAt = Math.max(Date.now(), erasedAt + 1);
  const tellOtherTabs = (/** @type {string} */ key) =>
    available && attempt(() => localStorage.setItem(key, String(erasedAt)));
  tellOtherTabs(ERASED);
  await clear();
  if (available) {
    await writing;
    await storage.eraseAll(ERASED);
    await rewrite();
  }
  const action = button("Undo", async () => {
    await undoErasing();
    tellOtherTabs(UNDONE);
  });
  notice("afresh", "Your work and uploads were erased from this browser.", { action });
}

onAction({ startAfresh });
