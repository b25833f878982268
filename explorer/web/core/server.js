// Calls to the server, and what happens when it is gone.

import { notice } from "./dom.js";
import { state } from "./state.js";

const ROOT = new URL("../..", import.meta.url);
const PING_MS = 10_000;

export const visitor = [...crypto.getRandomValues(new Uint8Array(16))]
  .map((byte) => byte.toString(16).padStart(2, "0"))
  .join("");

/** These two have no message: the page mends them itself. */
export class Outdated extends Error {}
export class Offline extends Error {}

/** @type {(() => unknown)[]} */
const forgottenListeners = [];
let session = "";

/** The server was restarted, or dropped this visitor, and has lost their uploads. */
export function onForgotten(/** @type {() => unknown} */ listener) {
  forgottenListeners.push(listener);
}

/** @returns {Promise<any>} */
async function post(/** @type {string} */ path, /** @type {RequestInit} */ request) {
  let reply;
  try {
    reply = await (await fetch(new URL(path, ROOT), { method: "POST", ...request })).json();
  } catch {
    const text = "The server does not answer. Your text is kept, and the page will reconnect.";
    notice("connection", text, { problem: true });
    throw new Offline();
  }
  notice("connection");
  if (reply.session && reply.session !== session) {
    const known = session;
    session = reply.session;
    if (known) {
      notice("restart", "The server was restarted. Your text was kept.");
      for (const listener of forgottenListeners) listener();
    }
  }
  if (reply.outdated) throw new Outdated();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

/** The server's JSON reader refuses a lone surrogate. */
export const toJson = (/** @type {object} */ value) =>
  JSON.stringify(value, (_, item) => (typeof item === "string" ? item.toWellFormed() : item));

export function call(/** @type {string} */ name, /** @type {object} */ body = {}) {
  const request = { visitor, tokenizers: state.tokenizers, ...body };
  return post(`call/${name}.json`, { body: toJson(request) });
}

/** @param {string} purpose @param {Map<string, File>} files by path */
export function upload(purpose, files) {
  const body = new FormData();
  for (const [path, file] of files) body.append("file", file, path);
  return post(`upload/${purpose}`, { body, headers: { "X-Visitor": visitor } });
}

setInterval(() => call("ping").catch(() => {}), PING_MS);
addEventListener("pagehide", () => {
  navigator.sendBeacon(new URL("leave", ROOT), JSON.stringify({ visitor }));
});
