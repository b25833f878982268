// Follows a job, which is work on the server that outlives a call.

import { make, messageOf, onAction } from "./dom.js";
import { call, currentSession, retry } from "./server.js";

/**
 * The latest job for each purpose. `stopWaiting` cancels a job that still waits for its uploads.
 * @type {Map<string, {started: Promise<unknown>, stopWaiting: (why: Error) => void}>}
 */
const latest = new Map();

/**
 * Starts a job, shows its progress, and returns its result: undefined if it failed, was cancelled,
 * or was replaced by a later job for the same purpose.
 * @param {string} purpose
 * @param {() => Promise<unknown>} start
 * @param {HTMLElement} status shows the progress, or why there is no result
 * @param {() => Promise<unknown>} [inputs] waits until the server has the job's inputs
 * @returns {Promise<any>}
 */
export async function runJob(purpose, start, status, inputs = async () => {}) {
  const cancel = document.querySelector(`[data-do=cancel][data-purpose=${CSS.escape(purpose)}]`);
  const session = currentSession();
  const { promise: cancelled, reject: stopWaiting } = Promise.withResolvers();
  const begin = () => Promise.race([inputs(), cancelled]).then(start);
  // A server that had forgotten the page started the job without its edits and uploads.
  const started = begin().then(() => currentSession() === session || begin());
  const isLatest = () => latest.get(purpose)?.started === started;
  latest.set(purpose, { started, stopWaiting });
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

export async function cancelJob(/** @type {string} */ purpose) {
  const job = latest.get(purpose);
  job?.stopWaiting(new Error("Cancelled."));
  // The cancel must not overtake the start.
  await job?.started.catch(() => {});
  await call("cancel", { purpose });
}

onAction({ cancel: ({ purpose = "" }) => cancelJob(purpose) });
