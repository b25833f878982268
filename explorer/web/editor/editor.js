// The text, exactly, in the CodeMirror editor that gr.Code makes.
//
// Editors turn CRLF into LF. So a text whose every line ends in CRLF is held with LF and a flag,
// and in any other text a CR stays in the editor as a character.

import { $, appeared } from "../core/dom.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @type {any} CodeMirror's EditorView */
let view;
let crlf = false;
/** @type {Uint8Array | null} */
let encoded = null;

/** @typedef {{edited: boolean, byUser: boolean}} Change */
/** @type {((change: Change) => void)[]} */
const listeners = [];

export const onChange = (/** @type {(change: Change) => void} */ listener) =>
  listeners.push(listener);

function announce(/** @type {Change} */ change) {
  if (change.edited) encoded = null;
  for (const listener of listeners) listener(change);
}

const withLineEnds = (/** @type {string} */ held) => (crlf ? held.replaceAll("\n", "\r\n") : held);

export const text = () => withLineEnds(view.state.doc.toString());

export function bytes() {
  encoded ??= encoder.encode(text());
  return encoded;
}

export const decode = (/** @type {Uint8Array} */ data) => decoder.decode(data);

export const isInsideCharacter = (/** @type {Uint8Array} */ data, /** @type {number} */ offset) =>
  (data[offset] & 0xc0) === 0x80;

/** As a byte offset. */
export function caret() {
  const before = view.state.doc.sliceString(0, view.state.selection.main.head);
  return encoder.encode(withLineEnds(before)).length;
}

/** Selects these bytes, widened to whole characters. */
export function select(/** @type {number} */ start, /** @type {number} */ end) {
  const data = bytes();
  const position = (/** @type {number} */ offset, /** @type {number} */ step) => {
    let at = offset;
    while (isInsideCharacter(data, at)) at += step;
    const before = decode(data.subarray(0, at));
    const held = crlf ? before.replace(step < 0 ? /\r(?=\n|$)/g : /\r(?=\n)/g, "") : before;
    return Math.min(held.length, view.state.doc.length);
  };
  const selection = { anchor: position(start, -1), head: position(end, 1) };
  view.dispatch({ selection, scrollIntoView: true });
}

/** CodeMirror would split a string at a CR too. */
const asLines = (/** @type {string} */ held) => view.state.doc.constructor.of(held.split("\n"));

/** @param {string} value @param {string} [userEvent] set when the user pasted it */
export function setText(value, userEvent) {
  crlf = value.includes("\r\n") && !/(?<!\r)\n/.test(value);
  const insert = asLines(crlf ? value.replaceAll("\r\n", "\n") : value);
  const changes = { from: 0, to: view.state.doc.length, insert };
  const selection = { anchor: userEvent ? insert.length : 0 };
  view.dispatch({ changes, selection, scrollIntoView: true, userEvent });
}

export function lineEnds() {
  return crlf ? "crlf" : bytes().includes(13) && text().includes("\r\n") ? "mixed" : "lf";
}

export function setLineEnds(/** @type {string} */ ends) {
  const plain = text().replaceAll("\r\n", "\n");
  if (plain !== view.state.doc.toString()) setText(plain);
  crlf = ends === "crlf";
  announce({ edited: true, byUser: true });
}

function insert(/** @type {string} */ value, /** @type {string} */ userEvent) {
  view.observer.flush(); // Takes in what was typed a moment ago.
  view.dispatch(view.state.replaceSelection(asLines(value)), { userEvent, scrollIntoView: true });
}

function paste(/** @type {ClipboardEvent} */ event) {
  const pasted = event.clipboardData?.getData("text/plain");
  if (!pasted) return;
  event.preventDefault();
  event.stopPropagation();
  const { from, to } = view.state.selection.main;
  // A paste over everything brings its own line ends. One into a text takes that text's.
  if (to - from === view.state.doc.length) setText(pasted, "input.paste");
  else insert(lineEnds() === "mixed" ? pasted : pasted.replaceAll("\r\n", "\n"), "input.paste");
}

function keyDown(/** @type {KeyboardEvent} */ event) {
  // Tab moves on to the next control, as it does everywhere else.
  if (event.key === "Tab") event.stopPropagation();
  // The editor would add indentation that nobody typed.
  if (event.key === "Enter" && !event.isComposing) {
    event.preventDefault();
    event.stopPropagation();
    insert("\n", "input");
  }
}

export async function connectEditor() {
  await appeared("#editor .cm-content");
  const container = $("#editor");
  container.dataset.testid = "editor";
  view = /** @type {any} */ ($("#editor .cm-content")).cmTile.root.view;

  // Gradio replaces the editor's extensions now and then, so a listener among them would be lost.
  const update = view.update.bind(view);
  view.update = (/** @type {any[]} */ transactions) => {
    update(transactions);
    const edited = transactions.some((transaction) => transaction.docChanged);
    const kinds = ["input", "delete", "move", "select", "undo", "redo"];
    const byUser = transactions.some((t) => kinds.some((kind) => t.isUserEvent(kind)));
    if (edited || transactions.some((t) => t.selection)) announce({ edited, byUser });
  };

  container.addEventListener("paste", paste, true);
  container.addEventListener("keydown", keyDown, true);
  // The editor would add a closing bracket that nobody typed, and that would be counted.
  container.addEventListener(
    "beforeinput",
    (event) => {
      if (event.inputType !== "insertText" || !/^[()[\]{}'"`]$/.test(event.data ?? "")) return;
      event.preventDefault();
      insert(event.data ?? "", "input.type");
    },
    true,
  );
}
