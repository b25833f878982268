"""A matrix in a safetensors file: where it is, by the file's header, and its rows as float32.

The file is 8 bytes that give the header's length, the header as JSON, and then the tensors. The
`safetensors` package cannot stand in: it needs the whole file, and has no BF16 for numpy.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints
from explorer.runtime import policy

Floats = NDArray[np.float32]
Count = Annotated[int, Field(ge=0)]
# BF16 is the upper half of an F32, so it is read as an integer and shifted.
STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
MOST_HEADER_BYTES = 32 * policy.MB
WIDEST_ROW = 2**17
# A block of this many values stays in the processor's cache while it is worked on.
BLOCK_VALUES = 2**17
AGAIN = "Download or save it again."


class Tensor(NamedTuple):
    file: str
    name: str
    dtype: str
    shape: tuple[int, ...]
    # Its bytes in the file.
    start: int
    end: int

    def require_readable(self) -> None:
        if self.dtype not in STORED_AS:
            raise ExplorerError(
                f"{self.name} in {self.file} is quantised or of another type ({self.dtype[:20]}). "
                "Give the weights in F32, F16 or BF16."
            )
        rows, width = self.shape
        itemsize = np.dtype(STORED_AS[self.dtype]).itemsize
        # A LoRA factor may have a column, not a row, for each token.
        short, long = sorted(self.shape)
        is_plausible = 0 < short <= WIDEST_ROW and long <= policy.current().highest_id
        if not is_plausible or rows * width * itemsize != self.size:
            raise ExplorerError(
                f"The header of {self.file} is wrong: {self.name} cannot be {rows:,} by {width:,} "
                f"in {self.size:,} bytes. {AGAIN}"
            )

    @property
    def size(self) -> int:
        return self.end - self.start


class _HeaderEntry(BaseModel):
    dtype: str
    shape: tuple[Count, ...]
    data_offsets: tuple[Count, Count]


class SafetensorsHeader(NamedTuple):
    tensors: list[Tensor]
    metadata: Any


def read_header(file: str, size: int, read: Callable[[int, int], bytes]) -> SafetensorsHeader:
    """The header of a safetensors file. `read(start, end)` gives bytes of the file."""
    first = read(0, min(size, 8))
    if first == b"version ":
        raise ExplorerError(f"{file} is a Git LFS pointer, not the file. Run: git lfs pull.")
    base = 8 + int.from_bytes(first, "little")
    if base > MOST_HEADER_BYTES:
        raise ExplorerError(f"{file} is not a safetensors file: it has no such header. {AGAIN}")
    _require_length(file, size, base)
    try:
        listed = TypeAdapter(dict[str, Any]).validate_json(read(8, base))
        metadata = listed.pop("__metadata__", None)
        entries = {name: _HeaderEntry.model_validate(entry) for name, entry in listed.items()}
    except ValidationError:
        raise ExplorerError(f"The header of {file} is damaged. {AGAIN}") from None
    tensors = [
        Tensor(file, name, entry.dtype, entry.shape, *(base + at for at in entry.data_offsets))
        for name, entry in entries.items()
    ]
    _require_length(file, size, max((tensor.end for tensor in tensors), default=0))
    return SafetensorsHeader(tensors, metadata)


def _require_length(file: str, size: int, needed: int) -> None:
    if size < needed:
        raise ExplorerError(
            f"{file} is cut short: it has {size:,} bytes, and needs {needed:,}. {AGAIN}"
        )


def header_for(tensors: list[Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The start of a safetensors file in which just these tensors follow, end to end."""
    entries: dict[str, Any] = {"__metadata__": metadata} if metadata else {}
    at = 0
    for tensor in tensors:
        offsets = (at, at := at + tensor.size)
        entries[tensor.name] = _HeaderEntry(
            dtype=tensor.dtype, shape=tensor.shape, data_offsets=offsets
        )
    header = TypeAdapter(dict[str, Any]).dump_json(entries)
    return struct.pack("<Q", len(header)) + header


@dataclass(frozen=True)
class Matrix:
    """A tensor on this machine, with a row for each token."""

    path: Path
    tensor: Tensor

    @property
    def rows(self) -> int:
        return self.tensor.shape[0]

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that the rows come from."""
        return (self.path,)

    def blocks(self, ids: Ints | None = None) -> Iterator[tuple[slice, Floats]]:
        """The rows with these sorted ids, or all, a few at a time. Each block overwrites the last.

        The file is read, not mapped, so memory does not grow with the matrix.
        """
        (rows, width), stored = self.tensor.shape, np.dtype(STORED_AS[self.tensor.dtype])
        step = max(BLOCK_VALUES // width, 1)
        raw, values = np.empty((step, width), stored), np.empty((step, width), np.float32)
        runs = [(0, rows)] if ids is None else runs_of(ids)
        with explained(f"{self.tensor.file} cannot be read", AGAIN), self.path.open("rb") as file:
            for start, stop in runs:
                file.seek(self.tensor.start + start * width * stored.itemsize)
                for at in range(start, stop, step):
                    count = min(step, stop - at)
                    if file.readinto(raw[:count].data) != raw[:count].nbytes:
                        raise OSError("it was cut short")
                    yield slice(at, at + count), _as_floats(raw[:count], values[:count])

    def take(self, ids: Ints | None = None) -> Floats:
        """The rows with these sorted ids, or all."""
        none = np.empty((0, self.tensor.shape[1]), np.float32)
        return np.concatenate([none, *(block.copy() for _, block in self.blocks(ids))])


def are_equal(one: Matrix, other: Matrix) -> bool:
    """Whether two matrices have the same values, as tied embeddings that are both stored do."""
    if one == other or (one.rows, one.tensor.shape) != (other.rows, other.tensor.shape):
        return one == other
    pairs = zip(one.blocks(), other.blocks(), strict=True)
    return all(np.array_equal(a.view(np.uint32), b.view(np.uint32)) for (_, a), (_, b) in pairs)


def runs_of(ids: Ints) -> list[tuple[int, int]]:
    """[1, 2, 3, 7] is the runs (1, 4) and (7, 8)."""
    runs = np.split(ids, np.flatnonzero(np.diff(ids) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _as_floats(raw: NDArray[Any], out: Floats) -> Floats:
    if raw.dtype.kind == "u":
        bits = out.view(np.uint32)
        np.copyto(bits, raw)
        bits <<= 16
    else:
        np.copyto(out, raw)
    return out
