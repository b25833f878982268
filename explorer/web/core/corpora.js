// The files that the Files and Train tabs work on. The browser keeps them, and sends them again.
//
// Files are a tab's input from the moment they are chosen: the upload before them is stopped, and
// the tab waits for them. If they are refused, the tab goes back to the files that it had.

import { changed, keep, storedUpload, storeUpload } from "../saving/saving.js";
import { $, appeared, attempt, megabytes, notice, number, onAction } from "./dom.js";
import { filesIn, onDrop, statusOf } from "./drops.js";
import { setEditions } from "./results.js";
import { call, onForgotten, upload } from "./server.js";
import { config } from "./state.js";
import { beforeTab, outdateTabs } from "./tabs.js";

/** @type {Record<string, string>} The tab of each drop zone, by the zone's purpose. */
const TABS = { files: "files", train: "train", held_out: "train" };
// In a stored upload, the entry that lists what .gitignore left out. No file has this path.
const LEFT_OUT = "";
const MOST_NAMED = 200;
/** @type {Record<string, string>} The key of each zone's stored upload, if it has one. */
let keys = {};
/** @type {Map<string, string>} The edition of each zone's files that the server has. */
const onServer = new Map();
/** @type {Map<string, {done: Promise<void>, stop: AbortController}>} */
const transfers = new Map();
let uploadsSent = 0;

const zoneOf = (/** @type {string} */ purpose) => $(`[data-drop=${purpose}]`);
const isGitignore = ({ path = "" }) => `/${path}`.endsWith("/.gitignore");
/** @param {string} purpose @param {string} [key] or else the samples */
const editionOf = (purpose, key) => `${purpose}:${key ?? "samples"}`;

/** @param {string} purpose @param {string} words @param {{isBusy?: boolean, isOwn?: boolean}} state */
function showSource(purpose, words, { isBusy = true, isOwn = true } = {}) {
  $(":scope > span", "span", zoneOf(purpose)).textContent = words;
  $("[data-do=useSamples]", "button", zoneOf(purpose)).hidden = !isOwn;
  zoneOf(purpose).classList.toggle("busy", isBusy);
}

function describe(/** @type {string[]} */ paths) {
  if (paths.length < 2) return paths[0] ?? "the sample files";
  const [top, ...others] = new Set(paths.map((path) => path.split("/")[0]));
  return `your ${number(paths.length)} files${others.length ? "" : ` in ${top}`}`;
}

/** @param {string} purpose @param {string | undefined} key @param {AbortSignal} signal */
async function send(purpose, key, signal) {
  const edition = editionOf(purpose, key);
  setEditions(purpose, [edition]);
  if (key) showSource(purpose, "Reading your files…");
  const files = new Map(key ? await storedUpload(key) : []);
  const leftOut = JSON.parse((await files.get(LEFT_OUT)?.text()) ?? "[]");
  files.delete(LEFT_OUT);
  signal.throwIfAborted();
  const words = describe([...files.keys()]);
  if (key) showSource(purpose, `Uploading ${words}…`);
  const ignored = { ignored: leftOut.slice(0, MOST_NAMED), ignored_count: leftOut.length };
  const about = { edition, words, number: ++uploadsSent, ...ignored };
  await upload(purpose, files, { about, signal });
  signal.throwIfAborted();
  onServer.set(purpose, edition);
  const state = { isBusy: false, isOwn: Boolean(key) };
  const held = key ? words : "a tenth of the files";
  const using = purpose === "held_out" ? `Holding out ${held}` : `Using ${words}`;
  showSource(purpose, `${using}. Drop your own files, folder or zip here.`, state);
}

/** Runs `work` in place of a zone's earlier transfer, which ends without an error. */
function transfer(/** @type {string} */ purpose, /** @type {(signal: AbortSignal) => any} */ work) {
  transfers.get(purpose)?.stop.abort();
  onServer.delete(purpose);
  const stop = new AbortController();
  /** @type {Promise<void>} */
  const done = work(stop.signal)
    .catch((/** @type {Error} */ error) => stop.signal.aborted || Promise.reject(error))
    .finally(() => stop.signal.aborted || transfers.delete(purpose));
  transfers.set(purpose, { done, stop });
  return done;
}

/** Waits until the server has a zone's files. They may be large, so no other tab sends them. */
async function arrived(/** @type {string} */ purpose) {
  await appeared(`[data-drop=${purpose}]`);
  while (transfers.has(purpose) || onServer.get(purpose) !== editionOf(purpose, keys[purpose])) {
    if (!transfers.has(purpose)) {
      const again = transfer(purpose, (signal) => send(purpose, keys[purpose], signal));
      again.catch(() => attempt(() => again, statusOf(zoneOf(purpose))));
    }
    await transfers.get(purpose)?.done;
  }
}

/** The files that no .gitignore excludes. An ignored folder is never opened. */
async function filesToSend(/** @type {import("./drops.js").Entry[]} */ entries) {
  /** @type {Record<string, string>} */
  const gitignores = {};
  /** @type {string[][]} */
  const leftOut = [];
  const files = await filesIn(entries, async (level) => {
    for (const { path, open } of level.filter(isGitignore))
      gitignores[path] = await /** @type {File} */ (await open()).text();
    if (!Object.keys(gitignores).length) return level;
    // The server reads a .gitignore again, so it is sent even if it ignores itself.
    const paths = level.filter((entry) => !isGitignore(entry)).map(({ path }) => path);
    const ignored = new Set((await call("ignored_paths", { gitignores, paths })).ignored);
    leftOut.push([...ignored]);
    return level.filter(({ path }) => !ignored.has(path));
  });
  const { upload_bytes: limit, upload_files: most } = config.limits;
  if (files.length > most || files.reduce((sum, [, file]) => sum + file.size, 0) > limit) {
    const limits = `${megabytes(limit)} or ${number(most)} files`;
    throw new Error(`That is over the limit of ${limits}. Give fewer, or use the command line.`);
  }
  return new Map(files).set(LEFT_OUT, new File([JSON.stringify(leftOut.flat())], "left-out.json"));
}

/** @param {import("./drops.js").Entry[]} entries @param {HTMLElement} zone */
function useFiles(entries, zone) {
  const purpose = zone.dataset.drop ?? "";
  setEditions(purpose, []);
  showSource(purpose, "Reading your files…");
  notice("last-action");
  return transfer(purpose, async (signal) => {
    const files = await filesToSend(entries);
    signal.throwIfAborted();
    const key = storeUpload(files);
    await send(purpose, key, signal);
    keys[purpose] = key;
    changed({ large: true });
  }).finally(() => outdateTabs(TABS[purpose]));
}

/** @param {string} purpose */
async function useSamples(purpose) {
  delete keys[purpose];
  changed();
  if (!zoneOf(purpose)) return;
  statusOf(zoneOf(purpose)).textContent = "";
  await transfer(purpose, (signal) => send(purpose, undefined, signal));
  outdateTabs(TABS[purpose]);
}

export function connectCorpora() {
  onDrop({ files: useFiles, train: useFiles, held_out: useFiles });
  onAction({ useSamples: (_, button) => useSamples(button.parentElement?.dataset.drop ?? "") });
  for (const [purpose, tab] of Object.entries(TABS))
    beforeTab(async (shown) => shown === tab && arrived(purpose));
  onForgotten(() => {
    onServer.clear();
    outdateTabs();
  });
  keep({
    read: () => ({ corpora: JSON.stringify(keys) }),
    uploads: () => Object.values(keys),
    restore: ({ corpora = "{}" }) => {
      keys = { ...JSON.parse(corpora), ...keys };
      for (const purpose of Object.keys(TABS))
        if (!transfers.has(purpose)) setEditions(purpose, [editionOf(purpose, keys[purpose])]);
      outdateTabs();
    },
    clear: () => {
      for (const purpose of Object.keys(TABS)) attempt(() => useSamples(purpose));
    },
  });
}
