// The page's tabs: which one is shown, and when Gradio must refresh one. It relies on their markup.

import { $, all, appeared, closest, sleep } from "./dom.js";
import { setEditions } from "./results.js";
import { call, retry, visitor } from "./server.js";
import { state, watch } from "./state.js";

/** @typedef {{props: {value: string}, trigger: (event: string) => void, tabsWithEvents: string[]}} Bridge */
/** @type {Bridge} */
let bridge;
let shown = "explore";
const upToDate = new Set();
/** @type {(() => unknown)[]} */
const shownListeners = [];
/** @type {((tab: string) => Promise<unknown>)[]} */
const preparations = [learnEditions];
let tokenizerChanges = 0;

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

/** Adds work that must finish before a tab is refreshed, or starts a job. */
export const beforeTab = (/** @type {(typeof preparations)[0]} */ work) => preparations.push(work);

/** Waits until the server has a tab's inputs. It fails if an upload does. */
export async function prepared(/** @type {string} */ tab) {
  for (const prepare of preparations) await prepare(tab);
}

async function learnEditions() {
  const asked = tokenizerChanges;
  const { editions } = await retry(() => call("editions"));
  if (asked === tokenizerChanges) setEditions("tokenizers", editions);
}

/** Refreshes the tab in sight, if it is out of date. The others wait until they are shown. */
async function updateShown() {
  if (!state.tokenizers.length) return;
  bridge.props.value = JSON.stringify({ visitor, tokenizers: state.tokenizers });
  if (shown === "explore") return;
  const tab = shown;
  // Gradio takes in the new value, and draws a tab that was not opened before.
  await sleep();
  try {
    await prepared(tab);
  } catch {
    return; // The drop zone says why its upload failed.
  }
  if (tab !== shown || upToDate.has(tab) || !bridge.tabsWithEvents.includes(tab)) return;
  upToDate.add(tab);
  bridge.trigger(tab);
}

/** Marks a tab as out of date. @param {string} [tab] or else all, as the tokenizers have changed */
export function outdateTabs(tab) {
  if (tab) upToDate.delete(tab);
  else {
    upToDate.clear();
    tokenizerChanges++;
    setEditions("tokenizers", []);
  }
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

/**
 * Calls `listener` with each point that is clicked in the chart within `selector`.
 * Gradio's plot has no such event, and is rebuilt for each figure.
 * @param {string} selector
 * @param {(point: any, chart: HTMLElement) => unknown} listener false stops a treemap's zoom
 */
export function onChartClick(selector, listener) {
  const attach = (/** @type {Event} */ event) => {
    const chart = /** @type {any} */ (closest(event, `${selector} .js-plotly-plot`));
    if (!chart?.on) return;
    for (const type of ["plotly_click", "plotly_treemapclick"]) chart.removeAllListeners(type);
    const type = chart.data[0]?.type === "treemap" ? "plotly_treemapclick" : "plotly_click";
    chart.on(type, (/** @type {any} */ { points: [point] }) => listener(point, chart));
  };
  for (const type of ["pointerover", "pointerdown"]) document.addEventListener(type, attach, true);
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
