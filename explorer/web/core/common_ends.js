// The common prefix and suffix of two typed arrays: what an edit left as it was.

// Never pass a string: V8 then runs these loops ten times slower, for every keystroke after it.
/** @typedef {Uint8Array | Uint16Array} Sequence */

/** @param {Sequence} a @param {Sequence} b @returns {number} its length */
export function commonPrefix(a, b) {
  const limit = Math.min(a.length, b.length);
  let size = 0;
  while (size < limit && a[size] === b[size]) size++;
  return size;
}

/** @param {Sequence} a @param {Sequence} b @param {number} prefix which it must not overlap */
export function commonSuffix(a, b, prefix) {
  const limit = Math.min(a.length, b.length) - prefix;
  let size = 0;
  while (size < limit && a[a.length - 1 - size] === b[b.length - 1 - size]) size++;
  return size;
}
