// Tells the tabs that Gradio draws when they are out of date.

import { $ } from "./dom.js";
import { visitor } from "./server.js";
import { state, watch } from "./state.js";

/** @typedef {{props: {value: string}, trigger: (event: string) => void, tabsWithEvents: string[]}} Bridge */
/** @type {Bridge} */
let bridge;
let shown = "explore";
const upToDate = new Set();
/** @type {Record<string, Function>} What Gradio's events call, as `window.explorer`. */
export const hooks = {};

/** A tab is brought up to date only while it is in sight. */
function updateShown() {
  if (!state.tokenizers.length) return;
  bridge.props.value = JSON.stringify({ visitor, tokenizers: state.tokenizers });
  if (upToDate.has(shown) || !bridge.tabsWithEvents.includes(shown)) return;
  upToDate.add(shown);
  // Gradio takes in the new value first.
  setTimeout(bridge.trigger, 0, shown);
}

/** @param {string} [tab] or else all of them */
export function outdateTabs(tab) {
  if (tab) upToDate.delete(tab);
  else upToDate.clear();
  updateShown();
}

export function showExplore() {
  $("[role=tab][data-tab-id=explore]").click();
  scrollTo({ top: 0 });
}

export function connectTabs(/** @type {Bridge} */ given) {
  bridge = given;
  hooks.tabShown = (/** @type {string} */ tab) => {
    shown = tab;
    updateShown();
  };
  Object.assign(window, { explorer: hooks });
  // The user may have been quicker than this script.
  shown = $("[role=tab][aria-selected=true]")?.dataset.tabId ?? shown;
  watch(["tokenizers"], outdateTabs);
}
