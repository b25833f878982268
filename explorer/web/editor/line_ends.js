// Lines end at LF, and a CR is a character of the document like any other. So undo, cut and paste
// need know nothing of line ends. Only the caret does: it treats a CRLF as one character.

export const splitsCrlf = (/** @type {any} */ doc, /** @type {number} */ position) =>
  position > 0 && doc.sliceString(position - 1, position + 1) === "\r\n";

const beforeCrlf = (/** @type {any} */ doc, /** @type {number} */ position) =>
  splitsCrlf(doc, position) ? position - 1 : position;

/** How the line at this position ends. The last line has no end, and takes that of the one before. */
export function lineEndAt(/** @type {any} */ doc, /** @type {number} */ position) {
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
