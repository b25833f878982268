// The page's tabs: which one is shown, and when Gradio must refresh one. It relies on their markup.

import { $, all, appeared, sleep } from "./dom.js";
import { visitor, whenReady } from "./server.js";
import { state, watch } from "./state.js";

/** @typedef {{props: {value: string}, trigger: (event: string) => void, tabsWithEvents: string[]}} Bridge */
/** @type {Bridge} */
let bridge;
let shown = "explore";
const upToDate = new Set();
/** @type {(() => unknown)[]} */
const shownListeners = [];
/** @type {(() => Promise<unknown>)[]} */
const preparations = [whenReady];

export const shownTab = () => shown;
export const onTabShown = (/** @type {() => unknown} */ listener) => shownListeners.push(listener);
/** Calls `listener` when a tab is shown and has its elements: Gradio draws it at first sight. */
export function onTabDrawn(
  /** @type {string} */ tab,
  /** @type {string} */ selector,
  /** @type {() => unknown} */ listener,
) {
  const ifShown = () => shown === tab && appeared(selector).then(listener);
  onTabShown(ifShown);
  ifShown();
}

/** Adds work that must finish before a tab is refreshed. */
export const beforeTab = (/** @type {() => Promise<unknown>} */ work) => preparations.push(work);

export async function prepared() {
  for (const prepare of preparations) await prepare();
}

/** Refreshes the tab in sight, if it is out of date. The others wait until they are shown. */
async function updateShown() {
  if (!state.tokenizers.length) return;
  bridge.props.value = JSON.stringify({ visitor, tokenizers: state.tokenizers });
  if (shown === "explore") return;
  // Gradio takes in the new value, and draws a tab that was not opened before.
  await sleep();
  await prepared();
  if (upToDate.has(shown) || !bridge.tabsWithEvents.includes(shown)) return;
  upToDate.add(shown);
  bridge.trigger(shown);
}

/** Marks a tab as out of date. @param {string} [tab] or else every tab */
export function outdateTabs(tab) {
  if (tab) upToDate.delete(tab);
  else upToDate.clear();
  updateShown();
}

export function showTab(/** @type {string} */ tab) {
  // On a phone, Gradio moves some tabs into a menu, where only the label tells them apart.
  const buttons = all("#tabs > .tab-wrapper :is([role=tab], .overflow-dropdown button)");
  const isIt = (/** @type {Node} */ button) => button.textContent?.trim().toLowerCase() === tab;
  if (tab !== shown) buttons.find(isIt)?.click();
}

export function showExplore() {
  $("[role=tab][data-tab-id=explore]").click();
  scrollTo({ top: 0 });
}

export function connectTabs(/** @type {Bridge} */ given) {
  bridge = given;
  const tabShown = (/** @type {string} */ tab) => {
    shown = tab;
    for (const listener of shownListeners) listener();
    updateShown();
  };
  Object.assign(window, { explorer: { tabShown } }); // For Gradio's events to call.
  // The user may have been quicker than this script.
  shown = $("[role=tab][aria-selected=true]")?.dataset.tabId ?? shown;
  watch(["tokenizers"], outdateTabs);
}
