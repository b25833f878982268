// Picks the tokenizers' files out of what was dropped, one bundle a folder. Weights are never read.

import { megabytes, messageOf } from "../core/dom.js";
import { config } from "../core/state.js";
import * as kinds from "./file_kinds.js";
import { ggufHeader, isGguf } from "./gguf.js";
import { entriesOfZip, isZip } from "./zip.js";

/** @typedef {import("./file_kinds.js").Candidate} Candidate */
/** @typedef {{label: string, folder: string, read: () => Promise<Map<string, File>>}} Bundle */

const GGUF = /\.gguf$/i;
// Ollama itself shows only the first 12 digits.
const LONG_DIGEST = /(?<=sha256-[\da-f]{12})[\da-f]+$/;

const nameOf = (/** @type {string} */ path) => path.slice(path.lastIndexOf("/") + 1);
export const folderOf = (/** @type {string} */ path) =>
  path.slice(0, Math.max(path.lastIndexOf("/"), 0));
const isUnder = (/** @type {string} */ path, /** @type {string} */ folder) =>
  path.startsWith(`${folder}/`);

/** @param {string} label @param {string} folder @param {Candidate[]} entries @returns {Bundle} */
function bundle(label, folder, entries) {
  const { limits } = config;
  const read = async () => {
    const size = entries.reduce((sum, { path, size }) => sum + (GGUF.test(path) ? 0 : size), 0);
    if (size > limits.tokenizer_bytes || entries.length > limits.upload_files) {
      const limit = megabytes(limits.tokenizer_bytes);
      throw new Error(`That is over the limit of ${limit}. Give only the tokenizer's files.`);
    }
    const files = new Map();
    for (const { path, stream } of entries) {
      // A copy, so that what is kept stays what was loaded if the file is edited.
      const content = GGUF.test(path)
        ? await ggufHeader(stream(), limits.tokenizer_file_bytes)
        : await bytesOf(stream());
      const inner = folder ? `${label}${path.slice(folder.length)}` : path;
      files.set(inner, new File([content], nameOf(path)));
    }
    return files;
  };
  return { label, folder, read };
}

/** A stream as a Blob. `Response.blob` would replace the stream's error with its own. */
async function bytesOf(/** @type {ReadableStream<Uint8Array>} */ stream) {
  /** @type {any[]} */
  const chunks = [];
  await stream.pipeTo(new WritableStream({ write: (chunk) => void chunks.push(chunk) }));
  return new Blob(chunks);
}

/**
 * The folders that hold a tokenizer, each with the files to send.
 * @param {Candidate[]} entries
 * @param {string[]} notes gets a line if copies are left out
 */
async function tokenizerFolders(entries, notes) {
  /** @type {Map<string, Candidate[]>} */
  const folders = new Map();
  const within = (/** @type {string} */ top) => entries.filter(({ path }) => isUnder(path, top));
  const isTaken = (/** @type {Candidate} */ { path }) =>
    [...folders.keys()].some((folder) => isUnder(path, folder));
  const depth = (/** @type {Candidate} */ { path }) => path.split("/").length;
  const fromTop = entries.toSorted((a, b) => depth(a) - depth(b));
  for (const entry of fromTop) {
    // A recipe's base may have any name, and be in a folder beside it.
    const folder = folderOf(entry.path);
    if ((await kinds.recipeBase(entry)) && !isTaken(entry)) folders.set(folder, within(folder));
  }
  /** @type {Candidate[]} */
  const vocabularies = [];
  for (const entry of fromTop) {
    if (!isTaken(entry) && (await kinds.holdsVocabulary(entry))) vocabularies.push(entry);
  }
  // Each checkpoint of a run repeats the tokenizer above it. Two GGUF files of one size may differ.
  const isCopy = (/** @type {Candidate} */ { path, size }) =>
    !GGUF.test(path) &&
    vocabularies.some(
      (above) =>
        above.size === size &&
        nameOf(above.path) === nameOf(path) &&
        isUnder(folderOf(path), folderOf(above.path)),
    );
  const home = (/** @type {Candidate} */ file) =>
    folderOf(kinds.isTemplate(file) ? folderOf(file.path) : file.path);
  const copies = [];
  for (const [folder, own] of Map.groupBy(vocabularies, home)) {
    const companions = entries.filter((file) => home(file) === folder && kinds.isCompanion(file));
    if (own.every(isCopy)) copies.push(nameOf(folder));
    else folders.set(folder, [...new Set([...own, ...companions])]);
  }
  if (copies.length) {
    notes.push(`Left out as copies, by name and size: ${copies.join(", ")}. Drop one to see it.`);
  }
  // With no familiar file name, the server goes by content.
  for (const top of new Set(entries.map(({ path }) => path.split("/")[0]))) {
    if (![...folders.keys()].some((folder) => folder === top || isUnder(folder, top))) {
      folders.set(top, within(top));
    }
  }
  return folders;
}

/** A folder's name, with its parent's if two folders would have the same. */
function labelOf(/** @type {string} */ folder, /** @type {string[]} */ all) {
  const isAlone = all.filter((other) => nameOf(other) === nameOf(folder)).length === 1;
  return isAlone ? nameOf(folder) : folder.split("/").slice(-2).join(" ");
}

/** Opens the zips, and sets apart the files that came with no folder. */
async function entriesOf(/** @type {[string, File][]} */ dropped) {
  /** @type {Candidate[]} */
  const inFolders = [];
  /** @type {Candidate[][]} Two files of one name belong to two tokenizers. */
  const loose = [];
  /** @type {string[]} */
  const problems = [];
  const zips = new Set();
  for (const [given, file] of dropped) {
    // Ollama's models have no suffix. In a folder, only such files are worth a look inside.
    const isUnnamed = !GGUF.test(given) && !/\/.*\.[^/]*$/.test(given) && (await isGguf(file));
    const path = isUnnamed ? `${given.replace(LONG_DIGEST, "")}.gguf` : given;
    const entry = { path, size: file.size, stream: () => file.stream() };
    if (path.includes("/")) inFolders.push(entry);
    else if (!kinds.isIgnored(entry) && (await isZip(file))) {
      const name = zips.has(path) ? `${path} (${zips.size + 1})` : path;
      zips.add(name);
      try {
        for (const member of await entriesOfZip(file))
          inFolders.push({ ...member, path: `${name}/${member.path}` });
      } catch (error) {
        problems.push(messageOf(error));
      }
    } else {
      const group = loose.find((files) => files.every((other) => other.path !== path));
      if (group) group.push(entry);
      else loose.push([entry]);
    }
  }
  return { inFolders, loose, problems };
}

/** @param {[string, File][]} dropped @returns {Promise<{bundles: Bundle[], problems: string[], notes: string[]}>} */
export async function bundlesOf(dropped) {
  const { limits } = config;
  const { inFolders, loose, problems } = await entriesOf(dropped);
  // The folder that was dropped may itself be hidden.
  const isWanted = (/** @type {Candidate} */ { path }) =>
    !kinds.isIgnored({ path: path.slice(path.indexOf("/") + 1) });
  /** @type {string[]} */
  const notes = [];
  const found = await tokenizerFolders(inFolders.filter(isWanted), notes);
  const folders = [...found.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const bundles = folders.map((folder) =>
    bundle(labelOf(folder, folders), folder, found.get(folder) ?? []),
  );
  for (const group of loose) {
    for (const files of await kinds.separateLoose(group.filter(isWanted), notes)) {
      bundles.push(bundle(files[0].path, "", files));
    }
  }
  const surplus = bundles.splice(limits.columns).map(({ label }) => label);
  if (surplus.length)
    problems.push(
      `There are at most ${limits.columns} columns, so these were left out: ${surplus.join(", ")}.`,
    );
  if (!bundles.length && !problems.length)
    problems.push(
      "There is no tokenizer in that, only weights or hidden files. Choose the tokenizer's files.",
    );
  return { bundles, problems, notes };
}
