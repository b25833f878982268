// Follows a job, which is work on the server that outlives a call.

import { make, messageOf, onAction } from "./dom.js";
import { call, currentSession, retry } from "./server.js";

/** @type {Map<string, Promise<unknown>>} The latest start for each purpose. */
const starts = new Map();

/**
 * Starts a job, shows its progress, and returns its result: undefined if it failed, was cancelled,
 * or was replaced by a later job for the same purpose.
 * @param {string} purpose
 * @param {() => Promise<unknown>} start
 * @param {HTMLElement} status shows the progress, or why there is no result
 * @returns {Promise<any>}
 */
export async function runJob(purpose, start, status) {
  const cancel = document.querySelector(`[data-do=cancel][data-purpose=${CSS.escape(purpose)}]`);
  const session = currentSession();
  // A server that had forgotten the page started the job without its edits and uploads.
  const started = start().then(() => currentSession() === session || start());
  const isLatest = () => starts.get(purpose) === started;
  starts.set(purpose, started);
  status.replaceChildren(make("p", { class: "quiet", role: "status" }, "Starting"));
  cancel?.removeAttribute("hidden");
  try {
    await started;
    for (;;) {
      // The job goes on without the page, so a lost connection need not lose its result.
      const reply = await retry(() => call("job", { purpose }));
      if (!isLatest()) return;
      status.innerHTML = reply.status;
      if (reply.done) return reply.result;
    }
  } catch (error) {
    const text = messageOf(error) || "The server did not answer. Try again.";
    if (isLatest()) status.replaceChildren(make("p", { class: "problem", role: "alert" }, text));
  } finally {
    if (isLatest()) cancel?.setAttribute("hidden", "");
  }
}

/** It waits, so that it cannot overtake the start. */
export const cancelJob = (/** @type {string} */ purpose) =>
  starts.get(purpose)?.then(() => call("cancel", { purpose }));

onAction({ cancel: ({ purpose = "" }) => cancelJob(purpose) });
