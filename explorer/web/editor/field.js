// A field that holds a text exactly: the editor is one, and so is each of Two texts.

import { make } from "../core/dom.js";
import { BINDINGS, handlers, keepCrlfWhole, TYPING } from "./editing.js";

// The kind of edit that the page makes itself. Undo never joins it to the typing before it.
const BY_PAGE = "page";

/**
 * @typedef {object} Options
 * @property {string} label
 * @property {(transaction: any, byUser: boolean) => void} onUpdate at an edit or a move of the caret
 * @property {(files: FileList) => void} onFiles after a drop
 */

export class Field {
  #library;
  #extensions;
  // Undo stops at the text that the field opened with, and not at the blank before it.
  #untouched = true;

  /**
   * @param {import("./codemirror.js").Library} library
   * @param {HTMLElement} parent
   * @param {Options} options
   */
  constructor(library, parent, { label, onUpdate, onFiles }) {
    this.#library = library;
    const { EditorView, EditorState, Transaction, keymap } = library;
    const isByUser = (/** @type {any} */ transaction) =>
      (transaction.annotation(Transaction.userEvent) ?? BY_PAGE) !== BY_PAGE;
    const hint = "Tab types a tab. To leave, press Escape, then Tab.";
    this.#extensions = [
      keymap.of(BINDINGS),
      library.extensions,
      EditorState.lineSeparator.of("\n"),
      EditorState.transactionFilter.of(keepCrlfWhole),
      EditorView.domEventHandlers({ ...TYPING, ...handlers(onFiles) }),
      EditorView.contentAttributes.of({ "aria-label": label, "aria-description": hint }),
    ];
    // The page hears of an edit before the editor draws it, so the server works meanwhile.
    const dispatchTransactions = (/** @type {any[]} */ transactions) => {
      try {
        for (const transaction of transactions) {
          this.state = transaction.state;
          if (transaction.docChanged) this.#untouched = false;
          if (transaction.docChanged || transaction.selection) {
            onUpdate(transaction, isByUser(transaction));
          }
        }
      } finally {
        this.view.update(transactions);
      }
    };
    /** @type {any} CodeMirror's EditorView */
    this.view = new EditorView({ parent, extensions: this.#extensions, dispatchTransactions });
    /** @type {any} CodeMirror's newest EditorState, which the view is about to show */
    this.state = this.view.state;
    this.view.dom.append(make("span", { class: "tab-hint" }, hint));
    this.view.contentDOM.addEventListener("focus", () => {
      this.view.setTabFocusMode(false);
      // The browser's selection may be stale. Left alone, CodeMirror would correct it only after
      // 10 ms, and a quick key would land elsewhere than is shown.
      this.view.focus();
    });
  }

  /** @returns {string} */
  text() {
    return this.state.doc.toString();
  }

  /** Replaces the text, as one step for undo. @param {string} value @param {number} caret */
  setText(value, caret = 0, userEvent = BY_PAGE) {
    const { time, addToHistory } = this.#library.Transaction;
    this.show({
      changes: { from: 0, to: this.view.state.doc.length, insert: value.toWellFormed() },
      selection: { anchor: caret },
      userEvent,
      // As if long ago, so that undo does not join what is typed next to it.
      annotations: [time.of(0), addToHistory.of(!this.#untouched)],
    });
  }

  /** Keeps the text, and erases all that undo and redo could bring back. */
  forgetHistory() {
    const { doc, selection } = this.state;
    this.state = this.#library.EditorState.create({ doc, selection, extensions: this.#extensions });
    this.view.setState(this.state);
  }

  /** Makes a change, and scrolls the field to its caret. The page stays where it is. */
  show(/** @type {object} */ change) {
    const [left, top] = [scrollX, scrollY];
    this.view.dispatch({ ...change, scrollIntoView: true });
    this.view.coordsAtPos(0); // Measuring makes CodeMirror scroll now, and not at the next frame.
    scrollTo(left, top);
  }
}
