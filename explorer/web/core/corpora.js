// The files that the Files and Train tabs work on.

import { $, notice, number, onAction } from "./dom.js";
import { onDrop, statusOf } from "./drops.js";
import { call, upload } from "./server.js";
import { outdateTabs } from "./tabs.js";

/** @param {HTMLElement} zone @param {string} [source] or else the samples */
function showSource(zone, source) {
  $(":scope > span", "span", zone).textContent =
    `Using ${source ?? "the sample files"}. Drop your own files, folder or zip here.`;
  $("[data-do=useSamples]", "button", zone).hidden = !source;
  notice("failure");
  outdateTabs(zone.dataset.drop);
}

/** @param {Map<string, File>} files @param {HTMLElement} zone */
async function useFiles(files, zone) {
  await upload(zone.dataset.drop ?? "", files);
  showSource(zone, files.size === 1 ? [...files.keys()][0] : `your ${number(files.size)} files`);
}

export function connectCorpora() {
  onDrop({ files: useFiles, train: useFiles });
  onAction({
    useSamples: async (_, element) => {
      const zone = element.parentElement ?? element;
      await call("forget_files", { name: zone.dataset.drop });
      statusOf(zone).textContent = "";
      showSource(zone);
    },
  });
}
