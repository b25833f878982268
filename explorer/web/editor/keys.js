// The keys that change the text. Each does one thing, whatever stands around the caret.

import { lineEndAt, splitsCrlf } from "./line_ends.js";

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
