// What a dropped file is to a tokenizer. The names are those of loading/file_names.py.

import { config } from "../core/state.js";

/** @typedef {{path: string, size: number, stream: () => ReadableStream<Uint8Array>}} Entry */

/** @type {(kind: string) => (file: {path: string}) => boolean} */
const named = (kind) => (file) => new RegExp(config.fileNames[kind], "i").test(file.path);

export const isIgnored = named("ignored");
export const isVocabulary = named("vocabulary");
export const isStandard = named("standard");
export const isCompanion = named("companion");
export const isTemplate = named("template");

/** Whether a file holds a vocabulary, by its name or else by how it starts. */
export async function holdsVocabulary(/** @type {Entry} */ entry) {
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
export async function recipeBase(/** @type {Entry} */ { path, size, stream }) {
  if (!path.endsWith(".toml") || size > 2 ** 20) return;
  const text = (await new Response(stream()).text()).replace(/\r\n?/g, "\n");
  return new RegExp(config.fileNames.recipeText).exec(text)?.[1];
}
