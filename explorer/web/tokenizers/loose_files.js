// Tells apart the tokenizers among files that were dropped without a folder.

import {
  holdsVocabulary,
  isCompanion,
  isStandard,
  isVocabulary,
  recipeBase,
} from "./file_kinds.js";

/** @typedef {import("./file_kinds.js").Entry} Entry */

/**
 * Each tokenizer's files, the main one first.
 * @param {Entry[]} files no two of one name
 * @param {string[]} notes gets a line if several vocabularies are taken as one tokenizer
 */
export async function separate(files, notes) {
  const companions = files.filter(isCompanion);
  const others = files.filter((file) => !isCompanion(file));
  const unclaimed = new Set(others);
  /** @type {Entry[][]} */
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
