// Keeps the page across a reload: which saved page is this tab's, and when it is written.

import { $, attempt, button, notice, onAction, randomKey } from "../core/dom.js";
import * as storage from "./storage.js";

// Megabytes take a moment to write, so that waits for a pause in the typing, but not for ever.
const PAUSE_MS = 1000;
const LONGEST_WAIT_MS = 20_000;
// The page that was changed last: in sessionStorage by this tab, and in localStorage by any.
const LAST = storage.keyFor("last");
// Set while a page is open in this tab. A duplicated tab finds it set.
const OPEN = storage.keyFor("open");

/**
 * A feature's share of the saved page. The feature calls `changed` after each change.
 * @typedef {object} Keeper
 * @property {() => storage.Parts} read
 * @property {(parts: storage.Parts) => unknown} restore is given the parts of all keepers
 * @property {() => unknown} clear
 * @property {() => boolean} [hasWork] whether it holds anything that the user made
 * @property {() => string[]} [uploads] the keys, from `storeUpload`, that the feature needs
 */
/** @type {Keeper[]} */
const keepers = [];
/** @type {Map<string, storage.Files>} */
const uploads = new Map();
/** Uploads that need no further attempt at storing. */
const handled = new Set();

let id = randomKey();
let [available, started, timer, unsavedSince] = [false, false, 0, 0];
/** @type {storage.Parts[]} What IndexedDB holds, and then what is on its way there. */
let versions = [{}];
let writing = Promise.resolve();
/** @type {storage.Parts | null} What Start afresh erased, kept in memory for Undo. */
let erased = null;

export const keep = (/** @type {Keeper} */ keeper) => keepers.push(keeper);

/** @returns {storage.Parts} */
const snapshot = () => Object.assign({}, ...keepers.map((keeper) => keeper.read()));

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
  const page = snapshot();
  const needed = keepers.flatMap((keeper) => keeper.uploads?.() ?? []);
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
    storage.writeJournal(id, snapshot(), versions);
    return true;
  } catch {
    return false;
  }
}

/** Schedules a save. A change too `large` for the journal is written at once. */
export function changed({ large = false } = {}) {
  if (!started) return;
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
  for (const keeper of keepers) await attempt(() => keeper.restore(page));
}

/** @returns {Promise<boolean>} whether this entry of the browser's history had a page of its own */
export async function restoreSaved() {
  try {
    await storage.openStorage();
    const own = history.state?.saved;
    for (const source of [own, sessionStorage.getItem(LAST), localStorage.getItem(LAST)]) {
      const page = source && (await storage.readPage(source));
      if (!page) continue;
      // Any other is copied, so that no two tabs write to one page.
      if (source === own && !sessionStorage.getItem(OPEN)) id = own;
      available = true;
      await restore(page);
      return source === own;
    }
    sessionStorage.setItem(OPEN, "yes");
    available = true;
  } catch (error) {
    reportUnsaved(error);
  }
  return false;
}

export const savedId = () => id;

/** Begins to save changes. Until then, nothing counts as the user's change. */
export async function startSaving() {
  if (!available) return;
  await save();
  history.replaceState({ ...history.state, saved: id }, "");
  started = true;
  const markOpen = () => attempt(() => sessionStorage.setItem(OPEN, "yes"));
  markOpen();
  addEventListener("pageshow", markOpen);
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
  addEventListener("storage", ({ key, newValue }) => key === LAST && !newValue && rewrite());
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

async function startAfresh() {
  const needed = keepers.flatMap((keeper) => keeper.uploads?.() ?? []);
  // After a double click, Undo must not bring back the blank page of the first click.
  if (!erased || needed.length || keepers.some((keeper) => keeper.hasWork?.())) erased = snapshot();
  await Promise.allSettled(needed.map(storedUpload));
  $("#notices").replaceChildren();
  for (const keeper of keepers) await attempt(keeper.clear);
  if (available) {
    await writing;
    await storage.eraseAll();
    await rewrite();
  }
  const action = button("Undo", undoErasing);
  const onDismiss = () => {
    erased = null;
  };
  notice("afresh", "Your work and uploads were erased from this browser.", { action, onDismiss });
}

onAction({ startAfresh });
