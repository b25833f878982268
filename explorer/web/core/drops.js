// Drop zones: files, a folder or a zip, dropped or chosen.

import { $, attempt, closest } from "./dom.js";

/**
 * A file or folder that is not yet opened. A folder's path ends in "/".
 * @typedef {{path: string, open: () => Promise<File | Entry[]>}} Entry
 */
/** @type {Record<string, (entries: Entry[], zone: HTMLElement) => Promise<unknown>>} */
const receivers = {};
// A repository's history is large, and never wanted.
const UNWANTED = /(^|\/)\.git\/$/;

/** Sets the handler of each zone, by the purpose in its `data-drop`. */
export const onDrop = (/** @type {typeof receivers} */ more) => Object.assign(receivers, more);

export const statusOf = (/** @type {HTMLElement} */ zone) => $(".drop-status", "span", zone);

/**
 * The files in and under these entries, the shallowest first.
 * @param {Entry[]} entries
 * @param {(level: Entry[]) => Promise<Entry[]>} [choose] picks those to open, a depth at a time
 */
export async function filesIn(entries, choose = async (level) => level) {
  /** @type {[string, File][]} */
  const files = [];
  while (entries.length) {
    const level = await choose(entries.filter(({ path }) => !UNWANTED.test(path)));
    const opened = await Promise.all(level.map((entry) => entry.open()));
    opened.forEach((one, at) => void (one instanceof File && files.push([level[at].path, one])));
    entries = opened.flatMap((one) => (one instanceof File ? [] : one));
  }
  if (!files.length) throw new Error("There is no usable file in that. Choose another.");
  return files;
}

/** @param {FileSystemEntry} entry @returns {Entry} */
function dropped(entry) {
  const path = entry.fullPath.slice(1);
  const file = /** @type {FileSystemFileEntry} */ (entry);
  if (entry.isFile) return { path, open: () => new Promise((ok, fail) => file.file(ok, fail)) };
  const open = async () => {
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    const found = [];
    // A directory comes a hundred entries at a time.
    for (;;) {
      const entries = await new Promise((ok, fail) => reader.readEntries(ok, fail));
      if (!entries.length) return found;
      found.push(...entries.map(dropped));
    }
  };
  return { path: `${path}/`, open };
}

/** The entries of `folder`, from a flat list of the files under it. @returns {Entry[]} */
function chosen(/** @type {File[]} */ files, folder = "") {
  const byEntry = Map.groupBy(files, (file) => {
    const path = file.webkitRelativePath || file.name;
    return path.slice(0, path.indexOf("/", folder.length) + 1) || path;
  });
  return [...byEntry].map(([path, within]) => ({
    path,
    open: async () => (path.endsWith("/") ? chosen(within, path) : within[0]),
  }));
}

/** @param {HTMLElement} zone @param {Entry[]} entries */
const receive = (zone, entries) =>
  attempt(() => receivers[zone.dataset.drop ?? ""](entries, zone), statusOf(zone));

document.addEventListener("change", (event) => {
  const [zone, input] = [closest(event, "[data-drop]"), event.target];
  if (!zone || !(input instanceof HTMLInputElement) || !input.files?.length) return;
  receive(zone, chosen([...input.files]));
  input.value = "";
});

for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // A near miss would make the browser leave the page for the file, and lose the text.
    event.preventDefault();
    const zone = closest(event, "[data-drop]");
    zone?.classList.toggle("over", type === "dragover");
    if (!zone || type !== "drop") return;
    const found = [...event.dataTransfer.items].flatMap((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry ? [dropped(entry)] : chosen(file ? [file] : []);
    });
    receive(zone, found);
  });
}
