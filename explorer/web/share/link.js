// The end of a share link: `#v2.` and then JSON, gzipped, in base64url. See docs/saving.md.

import { completed, isValid } from "../core/settings.js";

// Version 1 is the same, without `recipes`.
const VERSION = 2;
const LONGEST = 32_000;
const LINK = /^#v(\d+)\.?(.*)/s;

/**
 * @typedef {object} Shared
 * @property {string} text
 * @property {number} cursor
 * @property {Partial<import("../core/settings.js").State>} settings
 * @property {[name: string, text: string][]} recipes each after the one that it builds on
 */

export const isLink = (/** @type {string} */ hash) => LINK.test(hash);

/** @param {BlobPart} data @param {CompressionStream | DecompressionStream} through */
const piped = (data, through) => new Response(new Blob([data]).stream().pipeThrough(through));

export async function encode(/** @type {Shared} */ { settings, ...rest }) {
  const json = JSON.stringify({ ...settings, ...rest });
  const compressed = new Uint8Array(await piped(json, new CompressionStream("gzip")).arrayBuffer());
  if ((compressed.length * 4) / 3 > LONGEST) {
    throw new Error(
      `This text is too long for a link, which holds ${LONGEST.toLocaleString("en")} characters once compressed. Share a part of it, or save the view below.`,
    );
  }
  const base64 = btoa(String.fromCharCode(...compressed));
  return `#v${VERSION}.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

const isRecipe = (/** @type {unknown} */ pair) =>
  Array.isArray(pair) && pair.length === 2 && pair.every((item) => typeof item === "string");

/** @returns {Promise<Shared & {settings: import("../core/settings.js").State}>} */
export async function decode(/** @type {string} */ hash) {
  const [, version, payload] = LINK.exec(hash) ?? [];
  if (Number(version) > VERSION) {
    throw new Error("This link is from a newer release. Update the explorer.");
  }
  try {
    const base64 = payload
      .slice(0, 2 * LONGEST)
      .replaceAll("-", "+")
      .replaceAll("_", "/");
    const compressed = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const json = await piped(compressed, new DecompressionStream("gzip")).json();
    const { text, cursor, recipes = [], ...given } = json;
    const valid = Object.entries(given).every(([key, value]) => isValid(key, value));
    if (valid && typeof text === "string" && recipes.every(isRecipe)) {
      const offset = Number.isInteger(cursor) && cursor > 0 ? cursor : 0;
      return { text, cursor: offset, settings: completed(given), recipes };
    }
  } catch {
    // gzip's checksum catches any damage, and the message below covers it.
  }
  throw new Error("This link is damaged, or was cut short when it was copied. Ask for it again.");
}
