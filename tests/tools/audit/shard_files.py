"""Writes token shards in each format, from the formats' descriptions."""

import struct

import numpy as np

INDEXED = ("megatron", "datatrove")
FORMATS = ("nanogpt", "llm.c", "npy", *INDEXED)


def write(folder, format_, documents, dtype, name="train"):
    """Returns the shard's path. Without an index, how the ids are cut into lists is lost."""
    ids = np.concatenate(documents).astype(dtype)
    lengths = np.array(list(map(len, documents)))
    path = folder / (name + {"npy": ".npy", "datatrove": ".ds"}.get(format_, ".bin"))
    if format_ == "npy":
        np.save(path, ids)
        return path
    header = np.zeros(256 * (format_ == "llm.c"), "<i4")
    header[:3] = [20240520 if ids.itemsize == 2 else 20240801, 1, len(ids)][: len(header)]
    path.write_bytes(header.tobytes() + ids.tobytes())
    if format_ == "megatron":
        code, count = 8 if ids.itemsize == 2 else 4, len(documents)
        offsets = (lengths.cumsum() - lengths) * ids.itemsize
        tables = lengths.astype("<i4"), offsets.astype("<i8"), np.arange(count + 1, dtype="<i8")
        start = struct.pack("<9sQBQQ", b"MMIDIDX\0\0", 1, code, count, count + 1)
        path.with_suffix(".idx").write_bytes(start + b"".join(one.tobytes() for one in tables))
    if format_ == "datatrove":
        lengths.cumsum().astype("<u8").tofile(f"{path}.index")
        (folder / f"{path.name}.metadata").write_text(f"mine|{ids.itemsize}\n{len(ids)}\n1 kT")
    return path
