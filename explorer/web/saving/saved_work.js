// Saves the text, the state, and the work that was put aside.

import { completed, DEFAULTS } from "../core/settings.js";
import { config, state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { useFirstColumns } from "../tokenizers/columns.js";
import { changed, keep } from "./saving.js";
import { keepAsEarlier, offerEarlier, onScreen, onWorkChange, show, workspace } from "./work.js";

/** @typedef {import("./work.js").Work} Work */

const LARGE_EDIT = 100_000;
/** @type {WeakMap<object, string>} */
const written = new WeakMap();

/** `JSON.stringify` with a cache: work that was put aside never changes, and may be megabytes. */
function asJson(/** @type {object | null} */ value) {
  if (value && !written.has(value)) written.set(value, JSON.stringify(value));
  return (value && written.get(value)) ?? "null";
}

function read() {
  const view = { cursor: editor.caret(), isOwn: workspace.isOwn, launched: config.launched };
  return {
    text: editor.text(),
    settings: JSON.stringify(state),
    view: JSON.stringify(view),
    aside: asJson(workspace.aside),
    earlier: asJson(workspace.earlier),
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
  const aside = JSON.parse(parts.aside);
  workspace.aside = aside && checked(aside);
  workspace.earlier = JSON.parse(parts.earlier).map(checked);
  show(checked({ ...view, text: parts.text, settings: JSON.parse(parts.settings) }));
  keepAsEarlier(typedMeanwhile);
  offerEarlier();
}

function clear() {
  workspace.aside = null;
  workspace.earlier = [];
  const settings = { ...structuredClone(DEFAULTS), tokenizers: state.tokenizers };
  show({ text: config.examples[0].text, cursor: 0, settings, isOwn: false });
  useFirstColumns();
}

export function connectSavedWork() {
  keep({ read, restore, clear });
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
