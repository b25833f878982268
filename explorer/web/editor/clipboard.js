// Copy, cut, paste and dropped files, byte for byte.

import { lineEndAt } from "./line_ends.js";

// Some systems rewrite the line ends of plain text on the clipboard. This format they leave alone.
const EXACT = "application/x-tokenizer-explorer+json";

/** Copies the selection, or else the caret's line. @param {ClipboardEvent} event @param {any} view */
function copy({ clipboardData, type }, view) {
  const { doc, selection } = view.state;
  const wholeLine = selection.main.empty;
  const line = doc.lineAt(selection.main.head);
  const from = wholeLine ? line.from : selection.main.from;
  const to = wholeLine ? Math.min(line.to + 1, doc.length) : selection.main.to;
  if (from === to) return true;
  const text = doc.sliceString(from, to);
  clipboardData?.setData("text/plain", text);
  clipboardData?.setData(EXACT, JSON.stringify({ text, wholeLine }));
  if (type === "cut") {
    view.dispatch({ changes: { from, to }, userEvent: "cut", scrollIntoView: true });
  }
  return true;
}

/** @param {ClipboardEvent} event @param {any} view */
function paste({ clipboardData }, view) {
  const exact = clipboardData?.getData(EXACT);
  const plain = clipboardData?.getData("text/plain").toWellFormed();
  const { text, wholeLine } = exact ? JSON.parse(exact) : { text: plain, wholeLine: false };
  if (!text) return true;
  const { state } = view;
  const asLine = wholeLine && state.selection.main.empty;
  const edit = asLine ? lineAboveCaret(state, text) : state.replaceSelection(text);
  view.dispatch(edit, { userEvent: "input.paste", scrollIntoView: true });
  return true;
}

function lineAboveCaret(/** @type {any} */ state, /** @type {string} */ text) {
  const { head } = state.selection.main;
  const { from } = state.doc.lineAt(head);
  // A text's last line has no end of its own, and needs one anywhere else.
  const needsEnd = !text.endsWith("\n") && from < state.doc.length;
  const insert = needsEnd ? text + lineEndAt(state.doc, head) : text;
  return { changes: { from, insert }, selection: { anchor: head + insert.length } };
}

export const handlers = (/** @type {(files: FileList) => void} */ onFiles) => ({
  copy,
  cut: copy,
  paste,
  // CodeMirror's own reading of a file would lose its BOM and CRs.
  drop(/** @type {DragEvent} */ { dataTransfer }) {
    if (!dataTransfer?.files.length) return false;
    onFiles(dataTransfer.files);
    return true;
  },
});
