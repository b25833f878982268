// The Share dialog, and opening a link that was made there.

import { $, attempt, copy, messageOf, onAction, save } from "../core/dom.js";
import { call, Offline, retry } from "../core/server.js";
import { state } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { ask } from "../explore/viewer.js";
import { bareAddress } from "../saving/address.js";
import { replaceWork } from "../saving/work.js";
import { useLinkedColumns } from "../tokenizers/columns.js";
import { adoptRecipes } from "../tokenizers/user_tokenizers.js";
import { decode, encode } from "./link.js";

export async function openLink(/** @type {string} */ hash) {
  const { text, cursor, settings, recipes } = await decode(hash);
  /** @type {Map<string, string>} A recipe gets another name if the user has one of its own. */
  let given = new Map();
  await attempt(async () => {
    given = await retry(() => adoptRecipes(recipes));
  });
  const renamed = (/** @type {string} */ name) => given.get(name) ?? name;
  const { tokenizers, twoOf, templates, ...rest } = settings;
  const ownTemplates = Object.entries(templates).map(([name, source]) => [renamed(name), source]);
  const shown = { ...rest, twoOf: "", templates: Object.fromEntries(ownTemplates), present: false };
  replaceWork(text, shown, { cursor });
  await useLinkedColumns(tokenizers.map(renamed), renamed(twoOf));
}

async function share() {
  const { sources, recipes } = await call("sources");
  const staying = state.tokenizers.filter((_, index) => sources[index] === "upload");
  const tokenizers = state.tokenizers.filter((name) => !staying.includes(name));
  const url = bareAddress();
  // A private Space signs its frame's address, and the signature is not for passing on.
  url.searchParams.delete("__sign");
  const settings = { ...state, tokenizers, present: false };
  url.hash = await encode({ text: editor.text(), cursor: editor.caret(), settings, recipes });
  if (staying.length) {
    $("#share-warning").textContent =
      `${staying.join(", ")} cannot travel in a link: uploaded and trained files stay here. Send them too.`;
  }
  const field = $("#share-link", "input");
  field.value = url.href;
  field.hidden = false;
  field.select();
  const how = (await copy(url.href)) ? "The link is copied." : "Copy this link.";
  $("#share-status").textContent = `${how} The text travels inside it; the server stores nothing.`;
}

/** @param {string} what @param {() => Promise<unknown>} action */
const withReason = (what, action) =>
  attempt(async () => {
    try {
      await action();
    } catch (error) {
      if (messageOf(error)) throw error;
      const why =
        error instanceof Offline
          ? "the server does not answer. Try again when it is back"
          : "the text is still being counted, or is over the limit. Try again when the counts show";
      throw new Error(`${what} cannot be made: ${why}.`);
    }
  }, $("#share-status"));

onAction({
  share: () => {
    $("#share-warning").textContent = "";
    $("#share-link").hidden = true;
    $("#share", "dialog").showModal();
    return withReason("A link", share);
  },
  export: ({ format }) =>
    withReason("The file", async () => {
      const { text } = await ask("export", { format, classes: $("#grid").className });
      save(`tokens.${format}`, text);
    }),
});
