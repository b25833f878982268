// Work that outlives a call: starts it, shows its progress, and gives its result.

import { make, onAction } from "./dom.js";
import { call, insist } from "./server.js";

/** @type {Map<string, Promise<unknown>>} The latest start for each purpose. */
const starts = new Map();

/**
 * A later job for the same purpose takes over, and this one then gives nothing.
 * @param {string} purpose
 * @param {() => Promise<unknown>} start
 * @param {HTMLElement} status shows the progress, or why there is no result
 * @returns {Promise<any>}
 */
export async function runJob(purpose, start, status) {
  const cancel = document.querySelector(`[data-do=cancel][data-purpose=${purpose}]`);
  const started = start();
  const isLatest = () => starts.get(purpose) === started;
  starts.set(purpose, started);
  status.replaceChildren(make("p", { class: "quiet", role: "status" }, "Starting"));
  cancel?.removeAttribute("hidden");
  try {
    await started;
    for (;;) {
      // The job goes on without the page, so a lost connection need not lose its result.
      const reply = await insist(() => call("job", { purpose }));
      if (!isLatest()) return;
      status.innerHTML = reply.status;
      if (reply.done) return reply.result;
    }
  } catch (error) {
    const text = /** @type {Error} */ (error).message || "The server did not answer. Try again.";
    if (isLatest()) status.replaceChildren(make("p", { class: "problem", role: "alert" }, text));
  } finally {
    if (isLatest()) cancel?.setAttribute("hidden", "");
  }
}

onAction({
  // It waits, so that it cannot overtake the start.
  cancel: ({ purpose = "" }) => starts.get(purpose)?.then(() => call("cancel", { purpose })),
});
