"""Reads a file as a stream of documents, and cuts a huge document into parts."""

import codecs
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from explorer.analysis.measure import Part
from explorer.counting.files import File
from explorer.errors import ExplorerError, one_line
from explorer.policy import MB
from explorer.tokens import without_surrogates

# In characters. `tokenizers` needs about 200 bytes of memory for each byte that it encodes.
PART = 1_000_000
CONTEXT = 4096
LONGEST_ROW = 128 * MB
JSON_LINES = (".jsonl", ".ndjson", ".jsonl.gz", ".ndjson.gz", ".json.gz")


class Unreadable(Exception):
    """The file is skipped. The message is the reason."""


@dataclass(frozen=True)
class Reader:
    encoding: str = "utf-8"
    # The field of a corpus that holds the text. None reads a corpus as an ordinary file.
    field: str | None = "text"

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), codecs.lookup(self.encoding).name)
        except LookupError:
            raise ExplorerError(
                f"{self.encoding} is not an encoding. Try utf-8 or cp1252."
            ) from None

    def is_corpus(self, file: File) -> bool:
        return self.field is not None and file.name.lower().endswith((*JSON_LINES, ".parquet"))

    def parts(self, file: File, bad_row: Callable[..., object]) -> Iterator[Part]:
        try:
            with file.open() as stream:
                if not self.is_corpus(file):
                    yield from _cut(self._chunks(stream))
                    return
                parquet = file.name.lower().endswith(".parquet")
                rows = self._parquet(stream) if parquet else self._json_lines(stream)
                for number, text in rows:
                    if isinstance(text, str):
                        text = without_surrogates(text)[0]
                        yield from _cut(text[at : at + PART] for at in range(0, len(text), PART))
                    else:
                        bad_row(number, str(text))
        except UnicodeError as error:
            data = getattr(error, "object", b"")
            if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise Unreadable("binary") from None
            fix = "save it as UTF-8" + ", or name its encoding with --encoding" * bool(self.field)
            raise Unreadable(f"not {self.encoding.upper()}: {fix}") from None
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
            raise Unreadable(
                f"unreadable: {getattr(error, 'strerror', '') or one_line(error)}"
            ) from None

    def texts(self, files: Iterable[File], skipped: Callable[[str], object]) -> Iterator[str]:
        """All the text of the files, with no overlap."""
        for file in files:
            try:
                for part in self.parts(
                    file, lambda n, why, f=file: skipped(f"{f.name}: row {n}: {why}")
                ):
                    yield part.own().decode()
            except Unreadable as reason:
                skipped(f"{file.name}: {reason}")

    def _chunks(self, stream: IO[bytes]) -> Iterator[str]:
        decode = codecs.getincrementaldecoder(self.encoding)().decode
        data = stream.read(PART)
        chunk = decode(data)
        if "\0" in chunk[:8192]:
            raise Unreadable("binary")
        while data:
            yield chunk
            data = stream.read(PART)
            chunk = decode(data, not data)

    def _json_lines(self, stream: Any) -> Iterator[tuple[int, str | ValueError]]:
        if stream.peek(2)[:2] == b"\x1f\x8b":
            stream = gzip.open(stream)  # noqa: SIM115 (the stream beneath it is closed)
        # A bad byte spoils only its own row.
        lines = io.TextIOWrapper(stream, self.encoding, "surrogateescape")
        for number, line in enumerate(iter(lambda: lines.readline(LONGEST_ROW), ""), 1):
            if len(line) == LONGEST_ROW:
                raise Unreadable(f"row {number} is over {LONGEST_ROW // MB} MB: split it")
            if line := line.lstrip("\ufeff").strip():
                yield number, self._row_text(line)

    def _row_text(self, line: str) -> str | ValueError:
        try:
            row = json.loads(line.encode())
        except UnicodeError:
            return ValueError(f"not {self.encoding.upper()}")
        except (ValueError, RecursionError):
            return ValueError("not valid JSON")
        if not isinstance(row, dict):
            return ValueError("not a JSON object")
        key = self._field_among(row)
        return self._as_text(row[key]) if key else ValueError(self._no_field(row))

    def _parquet(self, stream: IO[bytes]) -> Iterator[tuple[int, str | ValueError]]:
        try:
            import pyarrow.parquet
        except ImportError:
            raise Unreadable('Parquet needs an extra: pip install ".[parquet]"') from None
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
            if not (key := self._field_among(table.schema_arrow.names)):
                raise Unreadable(self._no_field(table.schema_arrow.names))
            batches = table.iter_batches(64, columns=[key], use_threads=False)
            values = (value for batch in batches for value in batch.column(0).to_pylist())
            yield from enumerate(map(self._as_text, values), 1)
        except pyarrow.ArrowException as error:
            raise Unreadable(f"not valid Parquet: {one_line(error, 80)}") from None

    def _field_among(self, names: Collection[str]) -> str | None:
        if self.field in names:
            return self.field
        return next((name for name in names if name.lower() == str(self.field).lower()), None)

    def _no_field(self, names: Iterable[str]) -> str:
        return f"no field {self.field!r}: choose one of {', '.join(names)[:200]} with --field"

    def _as_text(self, value: object) -> str | ValueError:
        return value if isinstance(value, str) else ValueError(f"{self.field!r} is not text")


def _cut(chunks: Iterable[str]) -> Iterator[Part]:
    """One part for most documents. The parts of a huge one overlap, so the cuts can be checked."""
    before = text = ""
    for chunk in chunks:
        text += chunk
        while len(text) > PART + 2 * CONTEXT:
            # Each part starts at the start of a line, where tokenizers seldom carry anything over.
            cut = text.rfind("\n", PART // 2, PART) + 1 or PART
            after = text[cut : cut + CONTEXT]
            yield Part(before + text[:cut] + after, len(before.encode()), len(after.encode()))
            lead = text.rfind("\n", cut - 2 * CONTEXT, cut - CONTEXT) + 1 or cut - CONTEXT
            before, text = text[lead:cut], text[cut:]
    yield Part(before + text, len(before.encode()))
