// Calls to the server, and what happens when it is gone.

import { messageOf, notice, randomKey, sleep } from "./dom.js";
import { state, tokenizersChanged } from "./state.js";

const ROOT = new URL("../..", import.meta.url);
const PING_MS = 10_000;
const RETRY_MS = 1000;

export const visitor = randomKey();

/** Errors that the page recovers from by itself. They have no message, so none is shown. */
export class Outdated extends Error {}
export class Offline extends Error {}

/** A fault on one line of the text that was sent. */
export class LineError extends Error {
  constructor(/** @type {string} */ message, /** @type {number} */ line) {
    super(message);
    this.line = line;
  }
}

/** @type {(() => unknown)[]} */
const forgottenListeners = [];
let [session, boot, launchedEdition] = ["", "", ""];
/** @type {Promise<unknown> | null} */
let hold = null;

/** Calls `listener` when the server has lost this visitor's state, as after a restart. */
export function onForgotten(/** @type {() => unknown} */ listener) {
  forgottenListeners.push(listener);
}

/** Changes whenever the server has lost this visitor's state. */
export const currentSession = () => session;

/** @returns {Promise<any>} */
async function post(/** @type {string} */ path, /** @type {RequestInit} */ request) {
  let reply;
  try {
    const response = await fetch(new URL(path, ROOT), { method: "POST", ...request });
    // The explorer's own errors come as data, so this is from a proxy in front of it.
    if (response.status === 413)
      reply = { error: "That is more than the server takes. Send less." };
    else if (response.ok) reply = await response.json();
    else throw new Offline();
  } catch {
    if (request.signal?.aborted) throw new Outdated();
    const text = "The server does not answer. Your text is kept, and the page will reconnect.";
    notice("connection", text, { problem: true });
    throw new Offline();
  }
  notice("connection");
  if (reply.session && reply.session !== session) {
    const [known, restarted] = [session, boot && boot !== reply.boot];
    ({ session, boot } = reply);
    if (restarted) notice("restart", "The server was restarted. Your text was kept.");
    if (known) for (const listener of forgottenListeners) listener();
  }
  if (reply.launchedEdition && reply.launchedEdition !== launchedEdition) {
    const known = launchedEdition;
    ({ launchedEdition } = reply);
    // This page or another has reloaded a tokenizer that was named at the launch.
    if (known) tokenizersChanged();
  }
  if (reply.outdated) throw new Outdated();
  if (reply.error)
    throw reply.line ? new LineError(reply.error, reply.line) : new Error(reply.error);
  return reply;
}

/** JSON without lone surrogates, which the server's parser refuses. */
export const toJson = (/** @type {object} */ value) =>
  JSON.stringify(value, (_, item) => (typeof item === "string" ? item.toWellFormed() : item));

export function callWithoutWaiting(/** @type {string} */ name, /** @type {object} */ body = {}) {
  const request = { visitor, tokenizers: state.tokenizers, ...body };
  return post(`call/${name}.json`, { body: toJson(request) });
}

/** Makes every `call` wait for `sending`, which gives the server what those calls need. */
export function holdCalls(/** @type {Promise<unknown>} */ sending) {
  const both = Promise.allSettled([hold, sending]).then(() => {
    if (hold === both) hold = null;
  });
  hold = both;
}

export async function call(/** @type {string} */ name, /** @type {object} */ body = {}) {
  const { tokenizers } = state;
  while (hold) await hold;
  return callWithoutWaiting(name, { tokenizers, ...body });
}

/**
 * Repeats `send` until the server answers.
 * @template Reply
 * @param {() => Promise<Reply>} send
 * @param {{onAnyError?: boolean}} [options] to repeat it after an error in the answer too
 */
export async function retry(send, { onAnyError = false } = {}) {
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof Offline || onAnyError)) throw error;
      if (messageOf(error)) notice("connection", messageOf(error), { problem: true });
      await sleep(RETRY_MS);
    }
  }
}

/**
 * @param {string} purpose
 * @param {Iterable<[string, File]>} files by path
 * @param {{about?: object, signal?: AbortSignal}} [options] `about` goes first, as a JSON file
 */
export function upload(purpose, files, { about, signal } = {}) {
  const body = new FormData();
  if (about) body.append("file", new Blob([toJson(about)]), "about.json");
  for (const [path, file] of files) body.append("file", file, path);
  return post(`upload/${purpose}`, { body, signal, headers: { "X-Visitor": visitor } });
}

const ping = () => callWithoutWaiting("ping").catch(() => {});
setInterval(ping, PING_MS);
// Another tab may have reloaded a tokenizer meanwhile.
addEventListener("focus", ping);
// Back may wake this very page, which the server forgot when it was left.
addEventListener("pageshow", ({ persisted }) => persisted && ping());
addEventListener("pagehide", () => {
  navigator.sendBeacon(new URL("leave", ROOT), JSON.stringify({ visitor }));
});
