// Keeps the grid in step with the input.
//
// Only one `view` call is ever under way, and it carries whatever is newest. So edits reach the
// server in order, and a late reply cannot overwrite a newer one.

import { $, attempt, notice, number } from "../core/dom.js";
import { call, Offline, Outdated } from "../core/server.js";
import { config, state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { currentInput, INPUT_KEYS } from "../inputs/inputs.js";
import * as grid from "./grid.js";
import { drawHeads, markPending } from "./heads.js";

const RETRY_MS = 1000;

/** @type {{revision: number, bytes: Uint8Array} | null} What the server holds. */
let held = null;
let [revision, askedRow, typedAt, settleTimer, settling] = [0, 0, 0, 0, 0];
let [changed, due, busy] = [true, false, false];
/** @type {{reveal: number, reveal_in?: string} | null} */
let reveal = null;

/** `input`: all that was shown is outdated. `drawn`: rows changed. `settled`: all are final. */
export const events = new EventTarget();
/** @param {string} name @param {unknown} [detail] */
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** @param {number} [offset] a byte to bring into sight @param {string} [name] in whose text */
export async function refresh(offset, name) {
  if (offset !== undefined) reveal = { reveal: offset, reveal_in: name };
  due = true;
  if (busy) return;
  busy = true;
  while (due) {
    due = false;
    await attempt(exchange);
  }
  busy = false;
}

/** @param {number} [offset] */
export function inputChanged(offset) {
  changed = true;
  clearTimeout(settleTimer);
  markPending();
  emit("input");
  refresh(offset);
}

/** A call about the input as it is now. */
export async function ask(/** @type {string} */ name, /** @type {object} */ body = {}) {
  while (busy) await new Promise((go) => setTimeout(go, 5));
  if (changed || !held) throw new Outdated();
  const asked = held.revision;
  const reply = await call(name, { revision: asked, ...body }).catch((error) => {
    if (error instanceof Outdated) refresh();
    throw error;
  });
  if (changed || held?.revision !== asked) throw new Outdated();
  return reply;
}

/** The one replacement that turns the server's text into this one. */
function editTo(/** @type {Uint8Array} */ bytes) {
  if (!held) return { text: editor.decode(bytes) };
  const old = held.bytes;
  const shorter = Math.min(old.length, bytes.length);
  let [start, tail] = [0, 0];
  while (start < shorter && old[start] === bytes[start]) start++;
  while (editor.isInsideCharacter(bytes, start)) start--;
  while (tail < shorter - start && old[old.length - 1 - tail] === bytes[bytes.length - 1 - tail])
    tail++;
  while (editor.isInsideCharacter(bytes, bytes.length - tail)) tail--;
  const text = editor.decode(bytes.subarray(start, bytes.length - tail));
  return { base: held.revision, start, end: old.length - tail, text };
}

async function exchange() {
  if (!state.tokenizers.length) return;
  let sending = {};
  if (changed || !held) {
    const { bytes, ...reading } = currentInput();
    if (refuses(bytes)) return;
    const edit = editTo(bytes);
    const typing = edit.text.length < 1000 && bytes !== held?.bytes;
    typedAt = typing ? performance.now() : -Infinity;
    held = { revision: ++revision, bytes };
    [sending, changed] = [{ edit, ...reading }, false];
  }
  const [wanted, revealing, names] = [grid.wanted(), reveal, state.tokenizers];
  reveal = null;
  let reply;
  try {
    const { differences } = state;
    reply = await call("view", { revision, differences, ...sending, ...wanted, ...revealing });
  } catch (error) {
    held = null;
    reveal ??= revealing;
    if (error instanceof Outdated) due = true;
    if (error instanceof Offline) setTimeout(refresh, RETRY_MS);
    throw error;
  }
  const current = !changed && names === state.tokenizers;
  if (current) drawHeads(reply.columns);
  grid.draw(reply, wanted.row);
  askedRow = reply.anchor;
  if (grid.wanted().rows > wanted.rows && grid.isBare()) due = true;
  if (current) follow(reply);
}

function refuses(/** @type {Uint8Array} */ bytes) {
  const limit = config.limits.text_bytes;
  const over = bytes.length > limit;
  const text = `This text is ${number(bytes.length)} bytes, over the limit of ${limit / 2 ** 20} MB, so it is not tokenized. It is kept in the editor: shorten it, or count it in the Files tab.`;
  notice("size", over ? text : undefined, { problem: true });
  $("#grid").hidden = over;
  return over;
}

/** @param {{columns: import("./heads.js").Head[], pause: number, agreement?: number, differences?: number}} reply */
function follow({ columns, pause, agreement, differences = 0 }) {
  $("#stepper").hidden = agreement === undefined;
  if (agreement !== undefined) {
    const share = Math.floor(100 * agreement);
    $("#agreement").textContent =
      `${share}% of boundaries agree; they differ in ${number(differences)} ${differences === 1 ? "place" : "places"}`;
  }
  emit("drawn", columns);
  if (!columns.some(({ state }) => state === "pending" || state === "loading")) emit("settled");
  else if (settling !== revision) {
    clearTimeout(settleTimer);
    // While someone types, the preview is enough.
    settleTimer = setTimeout(settle, typedAt + 1000 * pause - performance.now());
  }
}

async function settle() {
  const asked = revision;
  settling = asked;
  await call("settle", { revision }).catch(() => {}); // The next `view` meets the same failure.
  if (settling === asked) settling = 0;
  if (asked === revision) refresh();
}

export function connectViewer() {
  editor.onChange(({ edited, byUser }) => {
    if (edited || state.mode === "fim") inputChanged(editor.caret());
    else if (byUser) refresh(editor.caret());
  });
  watch(["mode"], () => inputChanged(0));
  watch(INPUT_KEYS, inputChanged);
  watch(["whitespace", "showIds", "differences", "tokenizers"], () => {
    $("#grid").classList.toggle("show-blanks", state.whitespace);
    $("#grid").classList.toggle("show-ids", state.showIds);
    $("#grid").classList.toggle("differences", state.differences);
    refresh();
  });
  $("#grid").addEventListener("scroll", () => grid.hasLeft(askedRow) && refresh());
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.height || !held) return;
    grid.restorePlace();
    refresh();
  }).observe($("#grid"));
}
