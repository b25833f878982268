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

/** The base that a recipe names. Undefined for a file that is no recipe. */
export async function recipeBase(/** @type {Entry} */ { path, size, stream }) {
  if (!path.endsWith(".toml") || size > 2 ** 20) return;
  return /^base\s*=\s*["'](.*?)["']/m.exec(await new Response(stream()).text())?.[1];
}
