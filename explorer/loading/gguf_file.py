"""The header of a GGUF file: its settings, among them the vocabulary. Weights are never read.

llama.cpp refuses a file without its weights, and the `gguf` package maps the whole of one, so
neither can read a header from a stream.
"""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.runtime import policy

MAGIC = b"GGUF"
VERSIONS = (2, 3)
# The `struct` code for each of GGUF's numeric types.
NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
STRING, ARRAY = 8, 9
LENGTH = struct.Struct("<Q")
MOST_SETTINGS = 100_000


class Setting(NamedTuple):
    # A string is bytes. An array of numbers is left as bytes, as only llama.cpp reads those.
    value: Any
    # The whole entry as the file has it.
    raw: bytes


def header(name: str, chunks: Iterable[bytes]) -> bytes:
    """The header alone, taking no more chunks than it needs."""
    reader = _Reader(name, chunks)
    reader.settings()
    return bytes(reader.data[: reader.position])


def settings(name: str, data: bytes) -> dict[str, Setting]:
    return _Reader(name, [data]).settings()


def without_weights(entries: dict[str, Setting]) -> bytes:
    """A whole GGUF file with these settings, no tensors, and no other shards to look for."""
    kept = [
        setting.raw
        for key, setting in entries.items()
        if not key.startswith("split.") and key != "general.alignment"
    ]
    data = MAGIC + struct.pack("<IQQ", VERSIONS[-1], 0, len(kept)) + b"".join(kept)
    return data + bytes(-len(data) % 32)


class _Reader:
    def __init__(self, name: str, chunks: Iterable[bytes]) -> None:
        self.name, self._chunks = name, iter(chunks)
        self.data, self.position = bytearray(), 0

    def settings(self) -> dict[str, Setting]:
        if not self._has(1):
            raise ExplorerError(f"{self.name} is empty. Save or download it again.")
        if self._has(23) and self.data.startswith(b"version https://git-lfs"):
            raise ExplorerError(f"{self.name} is a Git LFS pointer. Run: git lfs pull.")
        if not MAGIC.startswith(self.data[:4]):
            raise ExplorerError(
                f"{self.name} is not a GGUF file: it does not start with GGUF. "
                "Download it again, or convert the model with llama.cpp."
            )
        _, version, _, count = struct.unpack("<4sIQQ", self._take(24))
        if version not in VERSIONS:
            raise ExplorerError(
                f"{self.name} is GGUF of version {version}, or big-endian, and only versions 2 "
                "and 3 are read. Convert the model again."
            )
        if count > MOST_SETTINGS:
            raise self._damaged()
        entries = {}
        for _ in range(count):
            start = self.position
            key = self._string().decode(errors="replace")
            value = self._value(self._number("I"))
            entries[key] = Setting(value, bytes(self.data[start : self.position]))
        return entries

    def _value(self, kind: int) -> Any:
        if kind in NUMBERS:
            return self._number(NUMBERS[kind])
        if kind == STRING:
            return self._string()
        if kind != ARRAY:
            raise self._damaged()
        kind, count = self._number("I"), self._number("Q")
        if kind in NUMBERS:
            return memoryview(self._take(count * struct.calcsize(f"<{NUMBERS[kind]}")))
        if kind != STRING or count > policy.current().highest_id:
            raise self._damaged()
        return [self._string() for _ in range(count)]

    def _number(self, form: str) -> Any:
        return struct.unpack(f"<{form}", self._take(struct.calcsize(f"<{form}")))[0]

    def _string(self) -> bytes:
        return self._take(LENGTH.unpack(self._take(LENGTH.size))[0])

    def _take(self, size: int) -> bytes:
        start, end = self.position, self.position + size
        if end > len(self.data):
            limit = policy.current().tokenizer_file_bytes
            fix = "It is probably damaged: download it again."
            policy.require_size(f"The header of {self.name}", end, limit, fix)
            if not self._has(end):
                raise ExplorerError(
                    f"{self.name} is cut short, inside its header. Download or copy it again."
                )
        self.position = end
        return bytes(self.data[start:end])

    def _has(self, size: int) -> bool:
        while len(self.data) < size and (chunk := next(self._chunks, None)) is not None:
            self.data += chunk
        return len(self.data) >= size

    def _damaged(self) -> ExplorerError:
        return ExplorerError(
            f"The header of {self.name} is damaged near byte {self.position:,}. Download it again."
        )
