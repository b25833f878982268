// A GGUF model starts with its metadata, where the tokenizer is. The weights come after it.
// The format: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md

const MAGIC = 0x46554747;
const [STRING, ARRAY] = [8, 9];
/** The bytes that each type of value takes, by the type's number. */
const SIZES = [1, 1, 2, 2, 4, 4, 4, 1, undefined, undefined, 8, 8, 8];
const FIRST_READ = 2 ** 16;

class NotGguf extends Error {}

export const isGguf = async (/** @type {Blob} */ file) =>
  /^GGUF.*\0/s.test(await file.slice(0, 8).text());

/** Where the metadata ends. Throws a RangeError if that is beyond these bytes. */
function endOfMetadata(/** @type {DataView} */ view) {
  let at = 0;
  const skip = (/** @type {number} */ size) => {
    at += size;
    if (at > view.byteLength) throw new RangeError();
    return at - size;
  };
  const uint32 = () => view.getUint32(skip(4), true);
  const uint64 = () => Number(view.getBigUint64(skip(8), true));
  const skipValues = (/** @type {number} */ type, /** @type {number} */ count) => {
    const size = SIZES[type];
    if (size) skip(size * count);
    else if (type === STRING) for (let n = 0; n < count; n++) skip(uint64());
    else if (type === ARRAY) for (let n = 0; n < count; n++) skipValues(uint32(), uint64());
    else throw new NotGguf();
  };
  if (uint32() !== MAGIC || ![2, 3].includes(uint32())) throw new NotGguf();
  skip(8); // The number of tensors.
  for (let entries = uint64(); entries > 0; entries--) {
    skipValues(STRING, 1);
    skipValues(uint32(), 1);
  }
  return at;
}

/**
 * A GGUF file's header, read without the weights. For a damaged file: its start, for the server to explain.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {number} limit
 */
export async function ggufHeader(stream, limit) {
  const reader = stream.getReader();
  /** @type {any[]} */
  const chunks = [];
  let [size, ended] = [0, false];
  try {
    for (let wanted = FIRST_READ; ; wanted *= 2) {
      while (size < wanted && !ended) {
        const { value, done } = await reader.read();
        if (value) chunks.push(value);
        size += value?.length ?? 0;
        ended = done;
      }
      const start = new Blob(chunks);
      try {
        return start.slice(0, endOfMetadata(new DataView(await start.arrayBuffer())));
      } catch (error) {
        if (error instanceof NotGguf || size >= limit) return start.slice(0, FIRST_READ);
        if (!(error instanceof RangeError)) throw error;
        if (ended) return start;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
