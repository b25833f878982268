// An overlay is a set of marks on the drawn tokens, which is fetched once the input has settled.

import { attempt } from "../core/dom.js";
import { watch } from "../core/state.js";
import { events } from "./viewer.js";

/**
 * @param {object} overlay
 * @param {Parameters<typeof watch>[0]} overlay.keys the settings that outdate it, as an edit does
 * @param {number} overlay.pauseMs how long typing must have paused before it is fetched
 * @param {() => Promise<any>} overlay.fetch
 * @param {(reply: any) => void} overlay.show draws the marks, or with null removes them
 */
export function addOverlay({ keys, pauseMs, fetch, show }) {
  let [reply, timer] = [null, 0];
  async function load() {
    const asked = timer;
    const fetched = await fetch().catch((error) => {
      // The page recovers by itself from an error with no message, so that one is retried.
      if (timer === asked && !error.message) timer = 0;
      throw error;
    });
    if (timer !== asked) return;
    reply = fetched;
    show(reply);
  }
  function clear() {
    clearTimeout(timer);
    if (reply) show(null);
    [reply, timer] = [null, 0];
  }
  watch(keys, clear);
  events.addEventListener("input", clear);
  events.addEventListener("drawn", () => reply && show(reply));
  events.addEventListener("settled", () => {
    timer ||= setTimeout(() => attempt(load), pauseMs);
  });
}
