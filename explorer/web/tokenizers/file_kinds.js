// What a dropped file is to a tokenizer. The names are those of loading/file_names.py.

import { config } from "../core/state.js";

/** @typedef {{path: string, size: number, stream: () => ReadableStream<Uint8Array>}} Candidate A file, maybe in a zip */

/** @type {(kind: string) => (file: {path: string}) => boolean} */
const named = (kind) => (file) => new RegExp(config.fileNames[kind], "i").test(file.path);

export const isIgnored = named("ignored");
export const isVocabulary = named("vocabulary");
const isStandard = named("standard");
export const isCompanion = named("companion");
export const isTemplate = named("template");

/** Whether a file holds a vocabulary, by its name or else by how it starts. */
export async function holdsVocabulary(/** @type {Candidate} */ entry) {
  if (isVocabulary(entry)) return true;
  if (isCompanion(entry) || !/\.(json|txt)$/i.test(entry.path)) return false;
  try {
    const reader = entry.stream().getReader();
    const { value } = await reader.read();
    await reader.cancel();
    const start = new TextDecoder().decode(value?.subarray(0, 4096));
    return new RegExp(config.fileNames.vocabularyStart).test(start);
  } catch {
    return true; // It is then read whole, which reports the damage.
  }
}

/** The base that a recipe names. Undefined for a file that is no recipe. */
export async function recipeBase(/** @type {Candidate} */ { path, size, stream }) {
  if (!path.endsWith(".toml") || size > 2 ** 20) return;
  const text = (await new Response(stream()).text()).replace(/\r\n?/g, "\n");
  return new RegExp(config.fileNames.recipeText).exec(text)?.[1];
}

/**
 * Tells apart the tokenizers among files that came with no folder. Each has its main file first.
 * @param {Candidate[]} files no two of one name
 * @param {string[]} notes gets a line if several vocabularies are taken as one tokenizer
 */
export async function separateLoose(files, notes) {
  const companions = files.filter(isCompanion);
  const others = files.filter((file) => !isCompanion(file));
  const unclaimed = new Set(others);
  /** @type {Candidate[][]} */
  const recipes = [];
  for (const file of others) {
    const base = (await recipeBase(file))?.replace(/^(transformers:)?(\.\/)?/, "");
    if (base === undefined) continue;
    const isFolder = ["", "."].includes(base);
    const bases = others.filter((other) => other !== file && (isFolder || other.path === base));
    for (const claimed of [file, ...bases]) unclaimed.delete(claimed);
    recipes.push(bases.length ? [file, ...bases, ...companions] : [file]);
  }
  let mains = [...unclaimed].map((file) => [file]);
  // With a config, these are a checkpoint's files, which hold one tokenizer in several forms.
  const hasConfig = companions.some(({ path }) => /^(tokenizer_)?config\.json$/.test(path));
  if (hasConfig && others.some(isVocabulary)) {
    const forms = [...unclaimed].filter(isStandard);
    const holds = await Promise.all(mains.map(([file]) => holdsVocabulary(file)));
    const rest = mains.filter(([file], at) => holds[at] && !isStandard(file));
    mains = forms.length ? [forms, ...rest] : rest;
    const names = forms.map(({ path }) => path).join(" and ");
    if (forms.length > 1) {
      notes.push(`${names} came with a config, so they are one column. Drop one alone to see it.`);
    }
  }
  const found = [...recipes, ...mains.map((main) => [...main, ...companions])];
  return found.length || !companions.length ? found : [companions];
}
