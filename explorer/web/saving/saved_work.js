// Saves the text, the settings, and the work that a detour put aside.

import { completed, DEFAULTS, KEYS } from "../core/settings.js";
import { config, state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { addColumns, firstColumns, offerHubColumns } from "../tokenizers/columns.js";
import { renamed, restoreTokenizers } from "../tokenizers/user_tokenizers.js";
import { changed, keep } from "./saving.js";
import {
  earlier,
  earlierJson,
  endDetour,
  keepClosed,
  keepEarlier,
  onScreen,
  setEarlier,
  show,
  workspace,
} from "./work.js";

/** @typedef {import("./work.js").Work} Work */

const LARGE_EDIT = 100_000;
// Work that was put aside never changes, and may be megabytes, so its JSON is made once.
let aside = { work: workspace.aside, json: "null" };

function read() {
  if (aside.work !== workspace.aside) {
    aside = { work: workspace.aside, json: JSON.stringify(workspace.aside) };
  }
  const { isOwn, file } = workspace;
  const view = { cursor: editor.caret(), isOwn, file, launched: config.launched };
  return {
    text: editor.text(),
    settings: JSON.stringify(state),
    view: JSON.stringify(view),
    aside: aside.json,
    earlier: earlierJson,
  };
}

/** Restores a saved page's tokenizers, and returns its work: on screen, put aside, and earlier. */
function worksIn(/** @type {Record<string, string>} */ parts) {
  const given = restoreTokenizers(parts);
  const { launched, ...view } = JSON.parse(parts.view);
  /** @type {(work: any) => Work} Version 1 stored `isOwn` as `precious`. */
  const checked = ({ precious, ...work }) => {
    const settings = renamed(completed(work.settings), given);
    // A server that was started with other tokenizers shows those.
    if (String(launched) !== String(config.launched)) {
      const others = settings.tokenizers.filter((name) => !launched.includes(name));
      settings.tokenizers = [config.launched, others, config.defaults].find((n) => n.length) ?? [];
    }
    return { isOwn: precious, ...work, settings };
  };
  const putAside = JSON.parse(parts.aside);
  return {
    shown: checked({ ...view, text: parts.text, settings: JSON.parse(parts.settings) }),
    aside: putAside ? checked(putAside) : null,
    earlier: /** @type {Work[]} */ (JSON.parse(parts.earlier).map(checked)),
  };
}

/** Shows a saved page. What the user did meanwhile, as since Start afresh, is not undone. */
function restore(/** @type {Record<string, string>} */ parts) {
  const saved = worksIn(parts);
  endDetour();
  const meanwhile = onScreen();
  const added = state.tokenizers.filter((name) => !firstColumns().includes(name));
  workspace.aside = saved.aside;
  setEarlier([...saved.earlier, ...earlier]);
  show(saved.shown);
  if (added.length) addColumns(added);
  if (meanwhile.isOwn) keepEarlier(meanwhile);
}

function rescue(/** @type {Record<string, string>} */ parts, /** @type {number} */ time) {
  const closed = worksIn(parts);
  const latest = [closed.aside ?? [], closed.shown].flat().map((work) => ({ ...work, time }));
  keepClosed([...closed.earlier, ...latest], [workspace.aside ?? [], onScreen()].flat());
}

function clear() {
  workspace.aside = null;
  setEarlier([]);
  const settings = structuredClone(DEFAULTS);
  show({ text: config.examples[0].text, cursor: 0, settings, isOwn: false });
  editor.forgetHistory();
  offerHubColumns(null);
}

export function connectSavedWork() {
  keep({ read, restore, rescue, clear });
  watch(KEYS, changed);
  let size = 0;
  editor.onChange(({ edited }) => {
    if (!edited) return;
    const before = size;
    size = editor.bytes().length;
    changed({ large: size - before > LARGE_EDIT });
  });
}
