// Saves the text, the settings, and the work that a detour put aside.

import { completed, DEFAULTS } from "../core/settings.js";
import { config, state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { offerHubColumns, useFirstColumns } from "../tokenizers/columns.js";
import { earlier, earlierJson, keepEarlier, setEarlier } from "./earlier.js";
import { changed, keep } from "./saving.js";
import { onScreen, onWorkChange, show, workspace } from "./work.js";

/** @typedef {import("./work.js").Work} Work */

const LARGE_EDIT = 100_000;
// Work that was put aside never changes, and may be megabytes, so its JSON is made once.
let aside = { work: workspace.aside, json: "null" };

function read() {
  if (aside.work !== workspace.aside) {
    aside = { work: workspace.aside, json: JSON.stringify(workspace.aside) };
  }
  const view = { cursor: editor.caret(), isOwn: workspace.isOwn, launched: config.launched };
  return {
    text: editor.text(),
    settings: JSON.stringify(state),
    view: JSON.stringify(view),
    aside: aside.json,
    earlier: earlierJson,
  };
}

function restore(/** @type {Record<string, string>} */ parts) {
  const { launched, ...view } = JSON.parse(parts.view);
  /** @type {(work: any) => Work} Version 1 stored `isOwn` as `precious`. */
  const checked = ({ precious, ...work }) => {
    const settings = completed(work.settings);
    // A server that was started with other tokenizers shows those.
    if (String(launched) !== String(config.launched)) {
      const others = settings.tokenizers.filter((name) => !launched.includes(name));
      settings.tokenizers = [config.launched, others, config.defaults].find((n) => n.length) ?? [];
    }
    return { isOwn: precious, ...work, settings };
  };
  const typedMeanwhile = workspace.aside ?? onScreen();
  const storedAside = JSON.parse(parts.aside);
  workspace.aside = storedAside && checked(storedAside);
  setEarlier([...JSON.parse(parts.earlier).map(checked), ...earlier]);
  show(checked({ ...view, text: parts.text, settings: JSON.parse(parts.settings) }));
  keepEarlier(typedMeanwhile);
}

function clear() {
  workspace.aside = null;
  setEarlier([]);
  const settings = { ...structuredClone(DEFAULTS), tokenizers: state.tokenizers };
  show({ text: config.examples[0].text, cursor: 0, settings, isOwn: false });
  useFirstColumns();
  offerHubColumns(null);
}

export function connectSavedWork() {
  const hasWork = () => workspace.isOwn || Boolean(workspace.aside) || earlier.length > 0;
  keep({ read, restore, clear, hasWork });
  watch(/** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS)), changed);
  onWorkChange(() => changed({ large: true }));
  let size = 0;
  editor.onChange(({ edited }) => {
    if (!edited) return;
    const before = size;
    size = editor.bytes().length;
    changed({ large: size - before > LARGE_EDIT });
  });
}
