// The document in UTF-8, kept up to date by encoding only what an edit touches.

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const decode = (/** @type {Uint8Array} */ data) => decoder.decode(data);

export const isInsideCharacter = (/** @type {Uint8Array} */ data, /** @type {number} */ offset) =>
  (data[offset] & 0xc0) === 0x80;

/** @param {any} doc @param {number} from @param {number} to */
const encode = (doc, from, to) => encoder.encode(doc.sliceString(from, to));

/** How many CRLFs lie in this range or across its edges. @type {(...range: Parameters<typeof encode>) => number} */
const crlfsAround = (doc, from, to) =>
  doc.sliceString(Math.max(from - 1, 0), to + 1).split("\r\n").length - 1;

/** A position counts UTF-16 units, as CodeMirror does. An offset counts bytes. */
export class Encoded {
  /** The last place asked about. The next is usually beside it. */
  #known = { position: 0, offset: 0 };

  constructor(/** @type {any} CodeMirror's Text */ doc) {
    this.doc = doc;
    this.bytes = encode(doc, 0, doc.length);
    this.crlfs = crlfsAround(doc, 0, doc.length);
  }

  offsetOf(/** @type {number} */ position) {
    const known = this.#known;
    const offset =
      position < known.position
        ? known.offset - encode(this.doc, position, known.position).length
        : known.offset + encode(this.doc, known.position, position).length;
    this.#known = { position, offset };
    return offset;
  }

  /** An offset's position. One inside a character moves to its start (`step` -1) or end (1). */
  positionOf(/** @type {number} */ offset, /** @type {number} */ step) {
    let whole = offset;
    while (isInsideCharacter(this.bytes, whole)) whole += step;
    return decode(this.bytes.subarray(0, whole)).length;
  }

  /** Applies an edit. `bytes` becomes a new array, which can be compared with the old one. */
  follow(/** @type {any} */ changes, /** @type {any} */ doc) {
    /** @type {number[][]} */
    const ranges = [];
    changes.iterChangedRanges((/** @type {number[]} */ ...range) => ranges.push(range));
    const [from] = ranges[0];
    const [, oldTo, , newTo] = ranges[ranges.length - 1];
    const after = this.bytes.subarray(this.offsetOf(oldTo));
    // Last, so that the place known is one which the edit does not move.
    const before = this.bytes.subarray(0, this.offsetOf(from));
    const inserted = encode(doc, from, newTo);
    this.bytes = new Uint8Array(before.length + inserted.length + after.length);
    this.bytes.set(before);
    this.bytes.set(inserted, before.length);
    this.bytes.set(after, before.length + inserted.length);
    this.crlfs += crlfsAround(doc, from, newTo) - crlfsAround(this.doc, from, oldTo);
    this.doc = doc;
  }
}
