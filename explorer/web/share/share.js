// Share links and exports. A link is `#v1.` and then the state: JSON, gzipped, in base64url.

import { $, attempt, copy, number, onAction, save } from "../core/dom.js";
import { call } from "../core/server.js";
import { isValid } from "../core/settings.js";
import { DEFAULTS, state } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { replaceWork } from "../editor/texts.js";
import { ask } from "../explore/viewer.js";
import { useLinked } from "../tokenizers/tokenizers.js";

const VERSION = 1;
const LONGEST_LINK = 32_000;

/** @param {BlobPart} data @param {CompressionStream | DecompressionStream} through */
const piped = (data, through) => new Response(new Blob([data]).stream().pipeThrough(through));

async function encode(/** @type {object} */ shared) {
  const packed = new Uint8Array(
    await piped(JSON.stringify(shared), new CompressionStream("gzip")).arrayBuffer(),
  );
  if ((packed.length * 4) / 3 > LONGEST_LINK) {
    throw new Error(
      `This text is too long for a link, which holds ${number(LONGEST_LINK)} characters once compressed. Share a part of it, or save the view below.`,
    );
  }
  const base64 = btoa(String.fromCharCode(...packed));
  return `v${VERSION}.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

async function decode(/** @type {string} */ payload) {
  try {
    const base64 = payload
      .slice(0, 2 * LONGEST_LINK)
      .replaceAll("-", "+")
      .replaceAll("_", "/");
    const packed = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const { text, cursor, ...rest } = await piped(packed, new DecompressionStream("gzip")).json();
    const settings = { ...DEFAULTS, ...rest };
    if (typeof text === "string" && Object.entries(settings).every(([key, v]) => isValid(key, v))) {
      return { text, cursor: Number(cursor) || 0, settings };
    }
  } catch {
    // gzip's checksum catches any damage, and the message below covers it.
  }
  throw new Error("This link is damaged, or was cut short when it was copied. Ask for it again.");
}

export async function openLink() {
  const [, version, payload] = /^#v(\d+)\.?(.*)/s.exec(location.hash) ?? [];
  if (!version) return;
  if (Number(version) > VERSION)
    throw new Error("This link is from a newer release. Update the explorer.");
  const {
    text,
    cursor,
    settings: { tokenizers, ...settings },
  } = await decode(payload);
  replaceWork(text, settings);
  editor.select(cursor, cursor);
  await useLinked(tokenizers);
}

async function share() {
  const { sources } = await call("sources");
  const staying = state.tokenizers.filter((_, index) => sources[index] === "upload");
  const tokenizers = state.tokenizers.filter((name) => !staying.includes(name));
  const url = new URL(location.href);
  url.searchParams.delete("t");
  // A private Space signs its frame's address, and the signature is not for passing on.
  url.searchParams.delete("__sign");
  url.hash = await encode({ ...state, tokenizers, text: editor.text(), cursor: editor.caret() });
  if (staying.length) {
    $("#share-warning").textContent =
      `${staying.join(", ")} cannot travel in a link, because it was uploaded or made here. Send its files too.`;
  }
  const field = $("#share-link", "input");
  [field.value, field.hidden] = [url.href, false];
  field.select();
  const how = (await copy(url.href)) ? "The link is copied." : "Copy this link.";
  $("#share-status").textContent = `${how} The text travels inside it; the server stores nothing.`;
}

onAction({
  share: () => {
    $("#share-warning").textContent = "";
    $("#share-link").hidden = true;
    $("#share", "dialog").showModal();
    return attempt(share, $("#share-status"));
  },
  export: ({ format }) =>
    attempt(async () => {
      const { text } = await ask("export", { format, classes: $("#grid").className });
      save(`tokens.${format}`, text);
    }, $("#share-status")),
});
