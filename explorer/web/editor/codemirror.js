// CodeMirror, borrowed from the editor that gr.Code makes, so that the page ships no copy of it.
//
// Gradio's editor is made for code: it closes brackets, indents and turns CRLF into LF. It also
// copies the whole text at each key. So it is replaced by one with only the parts named here.
// That relies on how gr.Code is built: docs/architecture.md lists each such use of Gradio's internals.

/** The key bindings of CodeMirror's that we keep: those that move or select, undo, and delete a word. */
const WANTED_KEYS =
  /^((Mod-|Cmd-)?(Arrow\w+|Home|End|Page\w+)|Mod-(a|y|z|Backspace|Delete)|Ctrl-Shift-z)$/;

/** @typedef {Record<"EditorView" | "EditorState" | "Transaction" | "keymap" | "extensions", any>} Library */

/** Removes Gradio's editor. Gives its place, and what was typed in it before this script ran. */
export function takeOver(/** @type {any} */ content) {
  const theirs = content.cmTile.root.view;
  const { state, hasFocus } = theirs;
  const [, , , basics, , lineNumbers] = state.config.base;
  const [specialCharacters, history, , drawnSelection] = basics;
  const { facet: keymap, value: bindings } = basics.at(-1);
  const wanted = bindings.filter((/** @type {Record<string, string>} */ { key, mac, linux }) =>
    WANTED_KEYS.test(key ?? mac ?? linux),
  );
  const parent = theirs.dom.parentElement;
  theirs.destroy();
  /** @type {Library} */
  const library = {
    EditorView: theirs.constructor,
    EditorState: state.constructor,
    Transaction: state.update().constructor,
    keymap,
    extensions: [specialCharacters, history, drawnSelection, lineNumbers, keymap.of(wanted)],
  };
  return { library, parent, typed: state.doc.toString(), hasFocus };
}
