// Sends the embedding of a model on the user's disk, and none of its other weights.

import { fromBase64 } from "../core/dom.js";
import { upload } from "../core/server.js";
import { isCompanion, isVocabulary } from "../tokenizers/file_kinds.js";

const READ_WHOLE = /^(adapter_config|model\.safetensors\.index)\.json$/;
const WEIGHTS = /\.(safetensors|bin|pt|pth|ckpt)$/;
const MOST_HEADER_BYTES = 2 ** 25;

/** @type {Map<string, File[]>} The files that came with each dropped tokenizer, unread. */
export const droppedWeights = new Map();
/** @type {Map<string, AbortController>} The latest upload for each tokenizer. */
const sending = new Map();

/** Remembers the weights that came beside a tokenizer, so that the panel can offer to load them. */
export function offerWeights(/** @type {string} */ name, /** @type {File[]} */ files) {
  if (files.some((file) => WEIGHTS.test(file.name))) droppedWeights.set(name, files);
  else droppedWeights.delete(name);
}

/** A safetensors file's header, whose length is in its first 8 bytes. Of a pickle, nothing. */
async function startOf(/** @type {File} */ file) {
  if (READ_WHOLE.test(file.name)) return file.slice(0, MOST_HEADER_BYTES);
  if (!file.name.endsWith(".safetensors")) return new Blob();
  if (file.size < 8) return file;
  const length = new DataView(await file.slice(0, 8).arrayBuffer()).getBigUint64(0, true);
  return file.slice(0, length > MOST_HEADER_BYTES ? 8 : 8 + Number(length));
}

/**
 * Uploads a model's embedding. The headers go first, and the server names the bytes that it needs.
 * @param {string} name the tokenizer's
 * @param {File[]} files of one folder
 * @param {HTMLElement} status
 * @returns {Promise<boolean>} whether the folder's own tokenizer was compared with this one
 */
export async function sendWeights(name, files, status) {
  sending.get(name)?.abort();
  const stop = new AbortController();
  sending.set(name, stop);
  /** @type {[string, File][]} */
  const parts = [];
  const about = { name, sizes: /** @type {Record<string, number>} */ ({}) };
  for (const file of files) {
    const path = file.name;
    if (READ_WHOLE.test(path) || WEIGHTS.test(path)) {
      about.sizes[path] = file.size;
      parts.push([path, new File([await startOf(file)], path)]);
    } else if ((isVocabulary({ path }) || isCompanion({ path })) && !path.endsWith(".gguf")) {
      parts.push([path, file]);
    }
  }
  const options = { about, signal: stop.signal };
  const { size, header, ranges, compared } = await upload("weights_headers", parts, options);
  status.textContent = `Sending ${size}…`;
  const tensors = ranges.map((/** @type {[string, number, number]} */ [within, start, end]) =>
    files.find((file) => file.name === within)?.slice(start, end),
  );
  const embedding = new File([fromBase64(header), ...tensors], "embedding");
  await upload("weights", [["embedding", embedding]], options);
  return compared;
}
