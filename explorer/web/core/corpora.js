// The files that the Files and Train tabs work on. The browser keeps them, and sends them again.

import { changed, keep, storedUpload, storeUpload } from "../saving/saving.js";
import { $, attempt, megabytes, notice, number, onAction } from "./dom.js";
import { onDrop, statusOf } from "./drops.js";
import { call, onForgotten, upload } from "./server.js";
import { config } from "./state.js";
import { beforeTab, outdateTabs } from "./tabs.js";

/** @type {Record<string, string>} The key of each tab's stored upload. */
let keys = {};
/** @type {Map<string, Promise<unknown>>} The uploads that the server has, or is being sent. */
const sent = new Map();

const zoneOf = (/** @type {string} */ tab) => $(`[data-drop=${tab}]`);

/** @param {string} tab @param {string} [source] or else the samples */
function showSource(tab, source) {
  $(":scope > span", "span", zoneOf(tab)).textContent =
    `Using ${source ?? "the sample files"}. Drop your own files, folder or zip here.`;
  $("[data-do=useSamples]", "button", zoneOf(tab)).hidden = !source;
  notice("failure");
  outdateTabs(tab);
}

/** @param {string} tab @param {Map<string, File>} files */
async function send(tab, files) {
  await upload(tab, files);
  showSource(tab, files.size === 1 ? [...files.keys()][0] : `your ${number(files.size)} files`);
}

/** @param {[string, File][]} dropped @param {string} tab */
async function useFiles(dropped, tab) {
  const { upload_bytes: limit, upload_files: most } = config.limits;
  if (dropped.length > most || dropped.reduce((sum, [, file]) => sum + file.size, 0) > limit) {
    const limits = `${megabytes(limit)} or ${number(most)} files`;
    throw new Error(`That is over the limit of ${limits}. Give fewer, or use the command line.`);
  }
  await send(tab, new Map(dropped));
  keys[tab] = storeUpload(new Map(dropped));
  sent.set(tab, Promise.resolve());
  changed({ large: true });
}

async function useSamples(/** @type {string} */ tab) {
  delete keys[tab];
  changed();
  await call("forget_files", { name: tab });
  if (!zoneOf(tab)) return;
  statusOf(zoneOf(tab)).textContent = "";
  showSource(tab);
}

/** Uploads a tab's files again, once that tab has been opened: they may be large. */
function resend(/** @type {string} */ tab) {
  const sendStored = async () => send(tab, await storedUpload(keys[tab]));
  if (zoneOf(tab) && !sent.has(tab)) sent.set(tab, attempt(sendStored, statusOf(zoneOf(tab))));
  return sent.get(tab);
}

function outdate() {
  sent.clear();
  outdateTabs();
}

export function connectCorpora() {
  onDrop({ files: useFiles, train: useFiles });
  onAction({ useSamples: (_, button) => useSamples(button.parentElement?.dataset.drop ?? "") });
  beforeTab(() => Promise.all(Object.keys(keys).map(resend)));
  onForgotten(outdate);
  keep({
    read: () => ({ corpora: JSON.stringify(keys) }),
    uploads: () => Object.values(keys),
    restore: ({ corpora = "{}" }) => {
      keys = { ...JSON.parse(corpora), ...keys };
      outdate();
    },
    clear: () => {
      for (const tab of Object.keys(keys)) attempt(() => useSamples(tab));
    },
  });
}
