// Keeps the files that were given to the Files and Train tabs, and gives them again when needed.

import { $, attempt, closest } from "../core/dom.js";
import { deliver, onDelivered, statusOf } from "../core/drops.js";
import { onForgotten } from "../core/server.js";
import { beforeTab, outdateTabs } from "../core/tabs.js";
import { changed, keep, storedUpload, storeUpload } from "./saving.js";

const PURPOSES = ["files", "train"];
/** @type {Record<string, string>} Each purpose's upload. */
let keys = {};
/** @type {Map<string, Promise<unknown>>} The uploads that the server has, or is being sent. */
const sent = new Map();

const zoneOf = (/** @type {string} */ purpose) => $(`[data-drop=${purpose}]`);

/** Uploads a tab's files again, once that tab has been opened: they may be large. */
function resend(/** @type {string} */ purpose) {
  const zone = zoneOf(purpose);
  if (zone && keys[purpose] && !sent.has(purpose)) {
    const send = async () => deliver(zone, await storedUpload(keys[purpose]));
    sent.set(purpose, attempt(send, statusOf(zone)));
  }
  return sent.get(purpose);
}

function outdate() {
  sent.clear();
  outdateTabs();
}

export function connectUploads() {
  beforeTab(() => Promise.all(PURPOSES.map(resend)));
  onForgotten(outdate);
  onDelivered((purpose, files) => {
    if (!PURPOSES.includes(purpose)) return;
    keys[purpose] = storeUpload(files);
    sent.set(purpose, Promise.resolve());
    changed({ large: true });
  });
  document.addEventListener("click", (event) => {
    if (!closest(event, "[data-do=useSamples]")) return;
    delete keys[closest(event, "[data-drop]")?.dataset.drop ?? ""];
    changed();
  });
  keep({
    read: () => ({ corpora: JSON.stringify(keys) }),
    uploads: () => Object.values(keys),
    restore: ({ corpora = "{}" }) => {
      keys = { ...JSON.parse(corpora), ...keys };
      outdate();
    },
    clear: () => {
      for (const purpose of Object.keys(keys)) {
        if (zoneOf(purpose)) $("[data-do=useSamples]", "button", zoneOf(purpose)).click();
      }
      keys = {};
    },
  });
}
