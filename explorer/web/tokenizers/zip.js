// Reads single files out of a zip of any size, from the directory at its end.
// The format: https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT

const [FILE, LISTED, END, LOCATOR64] = [0x04034b50, 0x02014b50, 0x06054b50, 0x07064b50];
const [STORED, DEFLATED] = [0, 8];
// A field with this value is too small, and the real one is in a Zip64 record.
const OVERFLOW = 0xffffffff;
const LONGEST_END = 22 + 0xffff + 20;
const LARGEST_DIRECTORY = 2 ** 26;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

/** Little-endian numbers from a part of the file. */
async function fieldsAt(
  /** @type {Blob} */ file,
  /** @type {number} */ start,
  /** @type {number} */ size,
) {
  const view = new DataView(await file.slice(start, start + size).arrayBuffer());
  return {
    size: view.byteLength,
    u16: (/** @type {number} */ at) => view.getUint16(at, true),
    u32: (/** @type {number} */ at) => view.getUint32(at, true),
    u64: (/** @type {number} */ at) => Number(view.getBigUint64(at, true)),
    text: (/** @type {number} */ at, /** @type {number} */ length) =>
      new TextDecoder().decode(new Uint8Array(view.buffer, at, length)),
  };
}

const damaged = (/** @type {File} */ zip) =>
  new Error(`${zip.name} is damaged or cut short. Zip it again.`);

export const isZip = async (/** @type {File} */ file) =>
  file.size >= 4 && (await fieldsAt(file, 0, 4)).u32(0) === FILE;

async function directoryOf(/** @type {File} */ zip) {
  const tail = await fieldsAt(zip, Math.max(zip.size - LONGEST_END, 0), LONGEST_END);
  let at = tail.size - 22;
  while (tail.u32(at) !== END) at--;
  let [size, start] = [tail.u32(at + 12), tail.u32(at + 16)];
  if (at >= 20 && tail.u32(at - 20) === LOCATOR64) {
    const end = await fieldsAt(zip, tail.u64(at - 12), 56);
    [size, start] = [end.u64(40), end.u64(48)];
  }
  return fieldsAt(zip, start, Math.min(size, LARGEST_DIRECTORY));
}

/** @typedef {{size: number, compressed: number, start: number, crc: number, method: number, locked: boolean}} Member */

/** @returns {Promise<import("./file_kinds.js").Candidate[]>} */
async function filesOf(/** @type {File} */ zip) {
  const { size: length, u16, u32, u64, text } = await directoryOf(zip);
  const files = [];
  for (let at = 0; at < length; ) {
    if (u32(at) !== LISTED) throw damaged(zip);
    const extras = at + 46 + u16(at + 28);
    const comment = extras + u16(at + 30);
    let wide = extras;
    while (wide < comment && u16(wide) !== 1) wide += 4 + u16(wide + 2);
    wide += 4;
    const [size, compressed, start] = [24, 20, 42].map((field) => {
      if (u32(at + field) !== OVERFLOW) return u32(at + field);
      wide += 8;
      return u64(wide - 8);
    });
    const path = text(at + 46, u16(at + 28)).replaceAll("\\", "/");
    const [locked, method, crc] = [Boolean(u16(at + 8) & 1), u16(at + 10), u32(at + 16)];
    const stream = () => contentOf(zip, { size, compressed, start, locked, method, crc });
    if (!path.endsWith("/")) files.push({ path: path.replace(/^(\.?\/)+/, ""), size, stream });
    at = comment + u16(at + 32);
  }
  return files;
}

/** A member's content as a stream, checked against the stated size and checksum. */
function contentOf(/** @type {File} */ zip, /** @type {Member} */ member) {
  if (member.locked || ![STORED, DEFLATED].includes(member.method)) {
    throw new Error(
      `${zip.name} has a password or an unusual compression. Extract it, and drop the folder.`,
    );
  }
  /** @type {ReadableStreamDefaultReader<Uint8Array>} */
  let reader;
  let [size, crc] = [0, -1];
  return new ReadableStream({
    async start() {
      const header = await fieldsAt(zip, member.start, 30);
      if (header.size < 30 || header.u32(0) !== FILE) throw damaged(zip);
      const start = member.start + 30 + header.u16(26) + header.u16(28);
      const compressed = zip.slice(start, start + member.compressed).stream();
      const isStored = member.method === STORED;
      reader = (
        isStored ? compressed : compressed.pipeThrough(new DecompressionStream("deflate-raw"))
      ).getReader();
    },
    async pull(controller) {
      const { value } = await reader.read().catch(() => Promise.reject(damaged(zip)));
      if (!value) {
        if (size !== member.size || ~crc >>> 0 !== member.crc) throw damaged(zip);
        return controller.close();
      }
      size += value.length;
      if (size > member.size) throw damaged(zip);
      for (let at = 0; at < value.length; at++)
        crc = CRC_TABLE[(crc ^ value[at]) & 0xff] ^ (crc >>> 8);
      controller.enqueue(value);
    },
    cancel: () => reader?.cancel(),
  });
}

export const entriesOfZip = (/** @type {File} */ zip) =>
  filesOf(zip).catch(() => Promise.reject(damaged(zip)));
