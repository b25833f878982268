// Drop zones: files, a folder or a zip, dropped or chosen.

import { $, attempt, closest } from "./dom.js";

/** @type {Record<string, (files: [path: string, File][], purpose: string) => Promise<unknown>>} */
const receivers = {};
// A repository's history is large, and never wanted.
const UNWANTED = /(^|\/)\.git\//;

/** Sets the handler of each zone, by the purpose in its `data-drop`. */
export const onDrop = (/** @type {typeof receivers} */ more) => Object.assign(receivers, more);

export const statusOf = (/** @type {HTMLElement} */ zone) => $(".drop-status", "span", zone);

/** @param {FileSystemEntry} entry @returns {Promise<[string, File][]>} */
async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((ok, fail) =>
      /** @type {FileSystemFileEntry} */ (entry).file(ok, fail),
    );
    return [[entry.fullPath.slice(1), file]];
  }
  if (entry.name === ".git") return [];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  // A directory comes a hundred entries at a time.
  for (;;) {
    const entries = await new Promise((ok, fail) => reader.readEntries(ok, fail));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(walk))));
  }
}

/** @param {HTMLElement} zone @param {([string, File][] | Promise<[string, File][]>)[]} lists */
async function take(zone, lists) {
  const purpose = zone.dataset.drop ?? "";
  const wanted = (await Promise.all(lists)).flat().filter(([path]) => !UNWANTED.test(path));
  if (!wanted.length) throw new Error("There is no usable file in that. Choose another.");
  await receivers[purpose](wanted, purpose);
}

/** @type {typeof take} */
const receive = (zone, lists) => attempt(() => take(zone, lists), statusOf(zone));

document.addEventListener("change", (event) => {
  const [zone, input] = [closest(event, "[data-drop]"), event.target];
  if (!zone || !(input instanceof HTMLInputElement) || !input.files?.length) return;
  const files = [...input.files];
  receive(zone, [files.map((file) => [file.webkitRelativePath || file.name, file])]);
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
    const found = [...event.dataTransfer.items].map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry
        ? walk(entry)
        : /** @type {[string, File][]} */ (file ? [[file.name, file]] : []);
    });
    receive(zone, found);
  });
}
