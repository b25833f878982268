// The files that the Files and Train tabs work on. The browser keeps them, and sends them again.
//
// Files are a tab's input from the moment they are chosen: the upload before them is stopped, and
// the tab waits for them. If they are refused, the tab goes back to the files that it had.

import { changed, keep, storedUpload, storeUpload } from "../saving/saving.js";
import { $, appeared, attempt, megabytes, notice, number, onAction } from "./dom.js";
import { filesIn, onEntries, statusOf } from "./drops.js";
import { setEditions } from "./results.js";
import { call, onForgotten, upload } from "./server.js";
import { config } from "./state.js";
import { beforeTab, outdateTabs } from "./tabs.js";

const TABS = ["files", "train"];
// In a stored upload, the entry that lists what .gitignore left out. No file has this path.
const LEFT_OUT = "";
const MOST_NAMED = 200;
/** @type {Record<string, string>} The key of each tab's stored upload, if it has one. */
let keys = {};
/** @type {Map<string, string>} The edition of each tab's files that the server has. */
const onServer = new Map();
/** @type {Map<string, {done: Promise<void>, stop: AbortController}>} */
const transfers = new Map();
let uploadsSent = 0;

const zoneOf = (/** @type {string} */ tab) => $(`[data-drop=${tab}]`);
const isGitignore = ({ path = "" }) => `/${path}`.endsWith("/.gitignore");
/** @param {string} tab @param {string} [key] or else the samples */
const editionOf = (tab, key) => `${tab}:${key ?? "samples"}`;

/** @param {string} tab @param {string} words @param {{isBusy?: boolean, isOwn?: boolean}} state */
function showSource(tab, words, { isBusy = true, isOwn = true } = {}) {
  $(":scope > span", "span", zoneOf(tab)).textContent = words;
  $("[data-do=useSamples]", "button", zoneOf(tab)).hidden = !isOwn;
  zoneOf(tab).classList.toggle("busy", isBusy);
}

function describe(/** @type {string[]} */ paths) {
  if (paths.length < 2) return paths[0] ?? "the sample files";
  const [top, ...others] = new Set(paths.map((path) => path.split("/")[0]));
  return `your ${number(paths.length)} files${others.length ? "" : ` in ${top}`}`;
}

/** @param {string} tab @param {string | undefined} key @param {AbortSignal} signal */
async function send(tab, key, signal) {
  const edition = editionOf(tab, key);
  setEditions(tab, [edition]);
  if (key) showSource(tab, "Reading your files…");
  const files = new Map(key ? await storedUpload(key) : []);
  const leftOut = JSON.parse((await files.get(LEFT_OUT)?.text()) ?? "[]");
  files.delete(LEFT_OUT);
  signal.throwIfAborted();
  const words = describe([...files.keys()]);
  if (key) showSource(tab, `Uploading ${words}…`);
  const ignored = { ignored: leftOut.slice(0, MOST_NAMED), ignored_count: leftOut.length };
  const about = { edition, words, number: ++uploadsSent, ...ignored };
  await upload(tab, files, { about, signal });
  signal.throwIfAborted();
  onServer.set(tab, edition);
  const state = { isBusy: false, isOwn: Boolean(key) };
  showSource(tab, `Using ${words}. Drop your own files, folder or zip here.`, state);
}

/** Runs `work` in place of a tab's earlier transfer, which ends without an error. */
function transfer(/** @type {string} */ tab, /** @type {(signal: AbortSignal) => any} */ work) {
  transfers.get(tab)?.stop.abort();
  onServer.delete(tab);
  const stop = new AbortController();
  /** @type {Promise<void>} */
  const done = work(stop.signal)
    .catch((/** @type {Error} */ error) => stop.signal.aborted || Promise.reject(error))
    .finally(() => stop.signal.aborted || transfers.delete(tab));
  transfers.set(tab, { done, stop });
  return done;
}

/** Waits until the server has a tab's files. They may be large, so no other tab sends them. */
async function arrived(/** @type {string} */ tab) {
  if (!TABS.includes(tab)) return;
  await appeared(`[data-drop=${tab}]`);
  while (transfers.has(tab) || onServer.get(tab) !== editionOf(tab, keys[tab])) {
    if (!transfers.has(tab)) {
      const again = transfer(tab, (signal) => send(tab, keys[tab], signal));
      again.catch(() => attempt(() => again, statusOf(zoneOf(tab))));
    }
    await transfers.get(tab)?.done;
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
  const tab = zone.dataset.drop ?? "";
  setEditions(tab, []);
  showSource(tab, "Reading your files…");
  notice("failure");
  return transfer(tab, async (signal) => {
    const files = await filesToSend(entries);
    signal.throwIfAborted();
    const key = storeUpload(files);
    await send(tab, key, signal);
    keys[tab] = key;
    changed({ large: true });
  }).finally(() => outdateTabs(tab));
}

/** @param {string} tab */
async function useSamples(tab) {
  delete keys[tab];
  changed();
  if (!zoneOf(tab)) return;
  statusOf(zoneOf(tab)).textContent = "";
  await transfer(tab, (signal) => send(tab, undefined, signal));
  outdateTabs(tab);
}

export function connectCorpora() {
  onEntries({ files: useFiles, train: useFiles });
  onAction({ useSamples: (_, button) => useSamples(button.parentElement?.dataset.drop ?? "") });
  beforeTab(arrived);
  onForgotten(() => {
    onServer.clear();
    outdateTabs();
  });
  keep({
    read: () => ({ corpora: JSON.stringify(keys) }),
    uploads: () => Object.values(keys),
    restore: ({ corpora = "{}" }) => {
      keys = { ...JSON.parse(corpora), ...keys };
      for (const tab of TABS)
        if (!transfers.has(tab)) setEditions(tab, [editionOf(tab, keys[tab])]);
      outdateTabs();
    },
    clear: () => {
      for (const tab of TABS) attempt(() => useSamples(tab));
    },
  });
}
