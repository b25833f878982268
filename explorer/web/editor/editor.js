// The main editor, which holds its text byte for byte. Every position here is an offset in bytes.

import { $, appeared } from "../core/dom.js";
import { takeOver } from "./codemirror.js";
import { splitsCrlf } from "./editing.js";
import { Encoded } from "./encoded.js";
import { Field } from "./field.js";

export { decode, isInsideCharacter } from "./encoded.js";

/** @type {import("./codemirror.js").Library} */
let library;
/** @type {Field} */
let field;
/** @type {Field[]} */
const smallFields = [];
/** @type {Encoded} */
let encoded;

/** @typedef {{edited: boolean, byUser: boolean}} Change */
/** @type {((change: Change) => void)[]} */
const listeners = [];

export const onChange = (/** @type {(change: Change) => void} */ listener) =>
  listeners.push(listener);

/** The whole text. Unlike `bytes`, this is slow for a long one. */
export const text = () => field.text();

export const setText = (/** @type {string} */ value) => field.setText(value);

export const bytes = () => encoded.bytes;

export const caret = () => encoded.offsetOf(field.state.selection.main.head);

/** Selects these bytes, widened to whole characters and whole CRLFs. */
export function select(/** @type {number} */ start, /** @type {number} */ end) {
  const position = (/** @type {number} */ offset, /** @type {number} */ step) => {
    const found = encoded.positionOf(offset, step);
    return splitsCrlf(encoded.doc, found) ? found + step : found;
  };
  const anchor = position(start, -1);
  field.show({ selection: { anchor, head: end > start ? position(end, 1) : anchor } });
}

/** Puts a text in place of these bytes, as the user would: it is one step for undo. */
export function replace(
  /** @type {number} */ start,
  /** @type {number} */ end,
  /** @type {string} */ insert,
) {
  const [from, to] = [encoded.positionOf(start, -1), encoded.positionOf(end, 1)];
  const selection = { anchor: from + insert.length };
  field.show({ changes: { from, to, insert }, selection, userEvent: "input.complete" });
}

export function lineEnds() {
  if (!encoded.crlfs) return "lf";
  return encoded.crlfs === encoded.doc.lines - 1 ? "crlf" : "mixed";
}

export function setLineEnds(/** @type {string} */ ends) {
  const converted = (/** @type {string} */ some) =>
    some.replace(/\r?\n/g, ends === "crlf" ? "\r\n" : "\n");
  const before = encoded.doc.sliceString(0, field.state.selection.main.head);
  field.setText(converted(text()), converted(before).length, "convert");
}

/**
 * Another field as exact as the editor. Call it once the editor is connected.
 * @param {HTMLElement} parent
 * @param {string} label
 * @param {() => void} onEdit after the user's edits, and not after `setText`
 * @param {(files: FileList) => void} onFiles after a drop
 */
export function smallEditor(parent, label, onEdit, onFiles = () => {}) {
  parent.classList.add("small-editor");
  /** @type {import("./field.js").Options["onUpdate"]} */
  const onUpdate = (transaction, byUser) => transaction.docChanged && byUser && onEdit();
  const small = new Field(library, parent, { label, onUpdate, onFiles });
  smallFields.push(small);
  return small;
}

export function forgetHistory() {
  for (const each of [field, ...smallFields]) each.forgetHistory();
}

function announce(/** @type {any} */ transaction, /** @type {boolean} */ byUser) {
  const edited = transaction.docChanged;
  if (edited) encoded.follow(transaction.changes, transaction.state.doc);
  for (const listener of listeners) listener({ edited, byUser });
}

function openAsChosen(/** @type {FileList} */ files) {
  const picker = $("#open-file", "input");
  picker.files = files;
  picker.dispatchEvent(new Event("change"));
}

export async function connectEditor() {
  await appeared("#editor .cm-content");
  const taken = takeOver($("#editor .cm-content"));
  library = taken.library;
  const options = { label: "Text", onUpdate: announce, onFiles: openAsChosen };
  field = new Field(library, taken.parent, options);
  encoded = new Encoded(field.state.doc);
  if (taken.typed) field.setText(taken.typed, taken.typed.length);
  if (taken.hasFocus) field.view.focus();
  $("#editor").dataset.testid = "editor";
}
