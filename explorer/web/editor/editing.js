// The keys and the clipboard. Each edit does one thing, byte for byte, whatever is around the caret.
//
// Lines end at LF, and a CR is a character of the document like any other. So undo, cut and paste
// need know nothing of line ends. Only the caret does: it treats a CRLF as one character.

export const splitsCrlf = (/** @type {any} */ doc, /** @type {number} */ position) =>
  position > 0 && doc.sliceString(position - 1, position + 1) === "\r\n";

const beforeCrlf = (/** @type {any} */ doc, /** @type {number} */ position) =>
  splitsCrlf(doc, position) ? position - 1 : position;

/** How the line at this position ends. The last line has no end, and takes that of the one before. */
function lineEndAt(/** @type {any} */ doc, /** @type {number} */ position) {
  const line = doc.lineAt(position);
  return splitsCrlf(doc, line.number < doc.lines ? line.to : line.from - 1) ? "\r\n" : "\n";
}

/** A transaction filter. End, a click or drop beyond a line's text, or deleting a word would split a CRLF. */
export function keepCrlfWhole(/** @type {any} */ transaction) {
  const changes = correctedChanges(transaction);
  if (changes) return { changes, userEvent: "input", scrollIntoView: true };
  const { anchor, head } = transaction.newSelection.main;
  const doc = transaction.newDoc;
  if (!splitsCrlf(doc, anchor) && !splitsCrlf(doc, head)) return transaction;
  const selection = { anchor: beforeCrlf(doc, anchor), head: beforeCrlf(doc, head) };
  return [transaction, { selection, sequential: true }];
}

/** The changes, widened to whole CRLFs. Null if none starts or ends inside one. */
function correctedChanges(/** @type {any} */ transaction) {
  const { doc } = transaction.startState;
  /** @type {object[]} */
  const changes = [];
  let splits = false;
  /** @type {(from: number, to: number, newFrom: number, newTo: number, insert: any) => void} */
  const correct = (from, to, _newFrom, _newTo, insert) => {
    splits ||= splitsCrlf(doc, from) || splitsCrlf(doc, to);
    const onlyTheCr = to === from + 1 && splitsCrlf(doc, to);
    const end = onlyTheCr ? to + 1 : beforeCrlf(doc, to);
    changes.push({ from: beforeCrlf(doc, from), to: end, insert });
  };
  transaction.changes.iterChanges(correct, true);
  return splits ? changes : null;
}

// CodeMirror's own two seconds are too short for someone who is reading the hint.
const LEAVING_MS = 600_000;

function type(/** @type {any} */ view, /** @type {string} */ text, userEvent = "input") {
  view.dispatch(view.state.replaceSelection(text), { userEvent, scrollIntoView: true });
  return true;
}

const newLine = (/** @type {any} */ view) =>
  type(view, lineEndAt(view.state.doc, view.state.selection.main.from));

const isOneCharacter = (/** @type {string} */ pair) => pair === "\r\n" || [...pair].length === 1;

/** Deletes the selection, or else the one code point or CRLF on that side of the caret. */
const erase = (/** @type {"backward" | "forward"} */ side) => (/** @type {any} */ view) => {
  const { doc, selection } = view.state;
  let { from, to } = selection.main;
  if (from === to && side === "backward") {
    const pair = doc.sliceString(Math.max(from - 2, 0), from);
    from -= isOneCharacter(pair) ? pair.length : Math.min(pair.length, 1);
  } else if (from === to) {
    const pair = doc.sliceString(to, to + 2);
    to += isOneCharacter(pair) ? pair.length : Math.min(pair.length, 1);
  }
  view.dispatch({ changes: { from, to }, userEvent: `delete.${side}`, scrollIntoView: true });
  return true;
};

/** Steps right over a whole CRLF. CodeMirror's own step would end inside it, and be undone. */
const overCrlf = (/** @type {"move" | "extend"} */ how) => (/** @type {any} */ view) => {
  const { anchor, head, empty } = view.state.selection.main;
  if (!splitsCrlf(view.state.doc, head + 1) || (how === "move" && !empty)) return false;
  const selection = { anchor: how === "move" ? head + 2 : anchor, head: head + 2 };
  view.dispatch({ selection, userEvent: "select", scrollIntoView: true });
  return true;
};

function letTabLeave(/** @type {any} */ view) {
  view.setTabFocusMode(LEAVING_MS);
  return true;
}

export const BINDINGS = [
  { key: "Enter", run: newLine, shift: newLine },
  { key: "Backspace", run: erase("backward"), shift: erase("backward") },
  { key: "Delete", run: erase("forward") },
  { key: "ArrowRight", run: overCrlf("move"), shift: overCrlf("extend") },
  {
    key: "Mod-ArrowRight",
    mac: "Alt-ArrowRight",
    run: overCrlf("move"),
    shift: overCrlf("extend"),
  },
  { key: "Tab", run: (/** @type {any} */ view) => type(view, "\t") },
  { key: "Escape", run: letTabLeave },
  // The browser would break the line in its own way, or wrap the selection in a tag.
  ...["Mod-Enter", "Alt-Enter", "Mod-b", "Mod-i", "Mod-u"].map((key) => ({ key, run: () => true })),
];

// Left alone, CodeMirror lets the browser edit the page and then reads the text back. When lines
// are joined or split, that can bring in a line break, or the ␍ that only stood for a CR.
export const TYPING = {
  /** @param {InputEvent} event @param {any} view */
  beforeinput({ inputType, data, cancelable }, view) {
    if (inputType !== "insertText" || !data || !cancelable) return false;
    view.observer.flush(); // Takes in a selection that the system has just made, as for an accent.
    return type(view, data.toWellFormed(), "input.type");
  },
  /** @param {CompositionEvent} _ @param {any} view */
  compositionstart(_, view) {
    const { doc, selection } = view.state;
    if (doc.lineAt(selection.main.from).to < selection.main.to) type(view, "");
    return false;
  },
};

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
