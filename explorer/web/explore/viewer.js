// Updates the grid as the input changes.
//
// An edit goes to the server at once, even while earlier ones are on their way, so a key costs one
// round trip however fast the typing is. A reply is drawn only if no later one has been.

import { commonPrefix, commonSuffix } from "../core/common_ends.js";
import { $, all, attempt, inTurn, notice, number } from "../core/dom.js";
import { call, Offline, Outdated } from "../core/server.js";
import { KEYS } from "../core/settings.js";
import { config, state, watch } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { columnNames, currentInput } from "../inputs/inputs.js";
import { keep } from "../saving/saving.js";
import * as grid from "./grid.js";
import { drawHeaders, drawSummary, markPending } from "./headers.js";

/** @type {Parameters<typeof watch>[0]} These change how the input is drawn, but not the input. */
const VIEW_KEYS = ["whitespace", "showIds", "differences", "lexer", "tokenizers"];
const SERVER_RETRY_MS = 2500;
const RETRY_MS = 1000;
const LEAST_ROWS_PX = 190;
// A browser has six connections to a server, and Gradio and `settle` need theirs.
const MAX_IN_FLIGHT = 3;

/** @type {{revision: number, bytes: Uint8Array} | null} What the server was last sent. */
let sent = null;
// The server refuses a revision older than the one it has, also from before a reload.
let revision = Date.now();
let [askedRow, typedAt, settleTimer, retryTimer, settling] = [0, 0, 0, 0, 0];
let [lastAsked, lastDrawn] = [0, 0];
let [changed, due] = [true, false];
/** @type {Set<Promise<unknown>>} */
const inFlight = new Set();
/** @type {{reveal: number, reveal_in?: string} | null} */
let reveal = null;

/** What the rows on screen were made from. They lag behind the input by a round trip. */
export let drawnFrom = {
  revision: 0,
  names: /** @type {string[]} */ ([]),
  text: /** @type {Uint8Array | null} */ (null),
};

/** Whether the rows on screen are those of the current input and columns. */
export const isUpToDate = () =>
  !changed && drawnFrom.revision === revision && drawnFrom.names === columnNames();

/** `input`: all that was shown is outdated. `drawn`: rows changed. `settled`: all are final. */
export const events = new EventTarget();
/** @param {string} name @param {unknown} [detail] */
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** @param {number} [offset] a byte to scroll into view @param {string} [name] its column */
export async function refresh(offset, name) {
  if (offset !== undefined) reveal = { reveal: offset, reveal_in: name };
  due = true;
  sendIfDue();
  await idle();
}

function sendIfDue() {
  if (!due || inFlight.size >= (changed && sent ? MAX_IN_FLIGHT : 1)) return;
  due = false;
  const exchanging = attempt(exchange).then(() => {
    inFlight.delete(exchanging);
    sendIfDue();
  });
  inFlight.add(exchanging);
}

async function idle() {
  while (inFlight.size) await Promise.all(inFlight);
}

/** @param {number} [offset] */
function inputChanged(offset) {
  changed = true;
  clearTimeout(settleTimer);
  refresh(offset);
  markPending();
  emit("input");
}

/** Calls the server about the current input. Throws `Outdated` if that changes meanwhile. */
export async function ask(/** @type {string} */ name, /** @type {object} */ body = {}) {
  await idle();
  if (changed || !sent) throw new Outdated();
  const asked = sent.revision;
  const request = { revision: asked, tokenizers: columnNames(), ...body };
  const reply = await call(name, request).catch((error) => {
    if (error instanceof Outdated) refresh();
    throw error;
  });
  if (changed || sent?.revision !== asked) throw new Outdated();
  return reply;
}

/** The one replacement that turns the server's text into this one. */
function editTo(/** @type {Uint8Array} */ bytes) {
  if (!sent) return { text: editor.decode(bytes) };
  const old = sent.bytes;
  let start = commonPrefix(old, bytes);
  while (editor.isInsideCharacter(bytes, start)) start--;
  let tail = commonSuffix(old, bytes, start);
  while (editor.isInsideCharacter(bytes, bytes.length - tail)) tail--;
  const text = editor.decode(bytes.subarray(start, bytes.length - tail));
  return { base: sent.revision, start, end: old.length - tail, text };
}

/** The edit and settings that the server lacks. Null if the input is too large to send. */
function pendingEdit() {
  if (sent && !changed) return {};
  const { bytes, ...reading } = currentInput();
  if (isTooLarge(bytes)) return null;
  const edit = editTo(bytes);
  const typing = edit.text.length < 1000 && bytes !== sent?.bytes;
  typedAt = typing ? performance.now() : -Infinity;
  sent = { revision: ++revision, bytes };
  changed = false;
  return { edit, ...reading };
}

async function exchange() {
  const sending = state.tokenizers.length && pendingEdit();
  if (!sending) return;
  const [wanted, known, revealing] = [grid.viewport(), grid.cache, reveal];
  const [turn, asked, tokenizers] = [++lastAsked, revision, columnNames()];
  const text = state.mode === "text" ? editor.bytes() : null;
  reveal = null;
  let reply;
  try {
    const request = { revision, tokenizers, differences: state.differences };
    reply = await call("view", { ...request, ...sending, ...wanted, ...revealing });
  } catch (error) {
    if (turn < lastDrawn) return;
    sent = null;
    reveal ??= revealing;
    if (error instanceof Outdated) due = true;
    if (error instanceof Offline) setTimeout(refresh, RETRY_MS);
    throw error;
  }
  if (turn < lastDrawn) return;
  lastDrawn = turn;
  drawnFrom = { revision: asked, names: tokenizers, text };
  const current = isUpToDate();
  grid.notePlace();
  if (current) drawHeaders(reply.columns);
  grid.draw(reply, wanted.row, known);
  askedRow = reply.anchor;
  if (grid.viewport().rows > wanted.rows && grid.needsMoreRows()) due = true;
  if (current) afterDraw(reply);
}

function isTooLarge(/** @type {Uint8Array} */ bytes) {
  const limit = config.limits.text_bytes;
  const over = bytes.length > limit;
  const text = `This text is ${number(bytes.length)} bytes, over the limit of ${limit / 2 ** 20} MB, so it is not tokenized. It is kept in the editor: shorten it, or count it in the Files tab.`;
  notice("size", over ? text : undefined, { problem: true });
  $("#grid").hidden = over;
  return over;
}

/** @param {{columns: import("./headers.js").Header[], pause: number} & import("./headers.js").Summary} reply */
function afterDraw(reply) {
  const { columns, pause } = reply;
  drawSummary(reply);
  emit("drawn", columns);
  clearTimeout(retryTimer);
  if (columns.some(({ retry }) => retry)) retryTimer = setTimeout(refresh, SERVER_RETRY_MS);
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
  // The next `view` meets the same failure.
  await call("settle", { revision, tokenizers: columnNames() }).catch(() => {});
  if (settling === asked) settling = 0;
  if (asked === revision) refresh();
}

/** @type {Record<string, number>} By screens. */
const SCROLL_KEYS = { PageUp: -1, PageDown: 1, " ": 1, Home: -Infinity, End: Infinity };
// Each key must start from where the last one ended.
const enqueue = inTurn();
/** @type {ReturnType<typeof grid.currentPlace> | null} */
let savedPlace = null;

/** A row's height is known only once it is drawn, so this goes no further at a time than that. */
async function scrollScreens(/** @type {number} */ screens) {
  if (!Number.isFinite(screens)) return $("#grid").scrollTo({ top: screens < 0 ? 0 : 1e9 });
  let pixels = screens * grid.pageHeight();
  while (Math.abs(pixels) >= 1) {
    const moved = grid.scrollWithinDrawn(pixels);
    if (!moved) return;
    pixels -= moved;
    await refresh();
  }
}

/** Scrolls the grid by keyboard, and restores its place after a reload. */
function connectScrolling() {
  $("#grid").addEventListener("keydown", (event) => {
    if (!(event.key in SCROLL_KEYS) || (event.key === " " && event.target !== $("#grid"))) return;
    event.preventDefault();
    const screens = event.key === " " && event.shiftKey ? -1 : SCROLL_KEYS[event.key];
    enqueue(() => scrollScreens(screens));
  });
  events.addEventListener("drawn", () => {
    // With another number of rows, the input is not the saved one, or is not encoded yet.
    if (savedPlace?.total !== grid.currentPlace().total) return;
    grid.scrollToRow(savedPlace.row);
    savedPlace = null;
    refresh();
  });
  events.addEventListener("settled", () => {
    savedPlace = null;
  });
  keep({
    read: () => ({ place: JSON.stringify(savedPlace ?? grid.currentPlace()) }),
    restore: ({ place = "null" }) => {
      savedPlace = JSON.parse(place);
    },
  });
}

export function connectViewer() {
  connectScrolling();
  editor.onChange(({ edited, byUser }) => {
    if (edited || state.mode === "fim") inputChanged(editor.caret());
    else if (byUser) refresh(editor.caret());
  });
  watch(["mode"], () => inputChanged(0));
  const others = [...VIEW_KEYS, "mode", "templates", "lesson", "present", "asked", "surprisal"];
  watch([...KEYS.filter((key) => !others.includes(key)), "edition"], inputChanged);
  watch(["tokenizers"], () => state.mode === "two" && inputChanged());
  watch(VIEW_KEYS, () => {
    $("#grid").classList.toggle("show-blanks", state.whitespace);
    $("#grid").classList.toggle("show-ids", state.showIds);
    $("#grid").classList.toggle("differences", state.differences);
    refresh();
  });
  $("#grid").addEventListener("scroll", () => grid.hasScrolledFrom(askedRow) && refresh());
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.height || !sent) return;
    grid.restorePlace();
    refresh();
  }).observe($("#grid"));
  // Findings can make the headers tall, and the tokens between those and the odds still need room.
  const margins = new ResizeObserver(() => {
    $("#grid").style.minHeight = `${grid.coveredHeight() + LEAST_ROWS_PX}px`;
  });
  for (const part of all("#heads, #odds")) margins.observe(part);
}
