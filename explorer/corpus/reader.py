"""Reads a file as a stream of documents, and cuts a huge document into parts."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.sequences import as_list
from explorer.core.tokens import without_surrogates
from explorer.core.wording import listed
from explorer.corpus import fields, records
from explorer.corpus.files import File
from explorer.corpus.rows import BadRow, ColumnChooser, NoText, NumberedRows, Unreadable
from explorer.corpus.text_rows import is_binary
from explorer.engines import meta_cuts
from explorer.prompts.chat.request import is_chat_record

# In characters. `tokenizers` needs about 200 bytes of memory for each byte that it encodes.
# Llama starts afresh at each cut anyway, so its parts need no context.
PART = 2 * meta_cuts.LONGEST_PART
CONTEXT = 4096
USUAL_FIELD = "text"
MAY_BE_SOURCE = (".json", ".csv", ".tsv")
OnBadRow = Callable[[int, str], object]


class Part(NamedTuple):
    """A whole document, or a part of one with `before` and `after` bytes of its neighbours."""

    text: str
    before: int = 0
    after: int = 0
    # A file's name, if the part is to be measured against its syntax too.
    lexed_as: str = ""

    def own(self) -> bytes:
        return self.text.encode()[self.before : -self.after or None]


class Reader:
    """Reads a file as one text, or as a corpus: records whose `field` holds the text.

    With a `field`, every file that is named or starts like records is a corpus. Without one, only
    JSON Lines, Parquet and compressed tables are. With `records=False`, none is.
    """

    def __init__(
        self,
        encoding: str = "utf-8",
        field: str | Sequence[str] | None = None,
        records: bool = True,
        on_page: bool = False,
    ) -> None:
        try:
            # The codec's own name, so that UTF8 and utf-8 are one.
            self.encoding = io.TextIOWrapper(io.BytesIO(), codecs.lookup(encoding).name).encoding
        except (LookupError, TypeError):
            raise ExplorerError(f"{encoding} is not an encoding. Try utf-8 or cp1252.") from None
        given = as_list(field)
        if not all(isinstance(name, str) and fields.normalized(name) for name in given):
            raise ExplorerError(f"{field!r} is not a field. Name one, such as text or meta.title.")
        self._records, self._on_page = records, on_page
        self.has_field = bool(given)
        self._fields = list(dict.fromkeys(map(fields.normalized, map(str, given)))) or [USUAL_FIELD]

    def is_corpus(self, file: File) -> bool:
        is_named_so = records.may_hold_records(file.name)
        if self.has_field:
            return self._on_page or is_named_so or records.starts_as_records(file)
        return self._records and is_named_so and not file.name.lower().endswith(MAY_BE_SOURCE)

    def parts(self, file: File, bad_row: OnBadRow) -> Iterator[Part]:
        if not self.is_corpus(file):
            if records.ARCHIVE.search(file.name):  # Unlike a binary file, it may hold text.
                raise Unreadable("an archive or a compressed file: extract it first")
            with records.opened(file) as stream:
                yield from _parts_of(self._chunks(stream))
            return
        for text in self._documents(file, bad_row):
            text = without_surrogates(text)[0]
            yield from _parts_of(text[at : at + PART] for at in range(0, len(text), PART))

    def texts(
        self,
        files: Iterable[File],
        skipped: Callable[[str], object],
        no_text: Callable[[str], object] | None = None,
        whole: bool = False,
    ) -> Iterator[str]:
        """All the text of the files, in parts that do not overlap, or as `whole` documents.

        `skipped` is told what was left out, and why. A binary file goes to `no_text`, if given.
        """
        for file in files:
            try:
                yield from self.texts_in(file, skipped, whole)
            except NoText as reason:
                (no_text or skipped)(f"{file.name}: {reason}")
            except Unreadable as reason:
                skipped(f"{file.name}: {reason}")

    def texts_in(
        self, file: File, skipped: Callable[[str], object], whole: bool = False
    ) -> Iterator[str]:
        """As `texts`, for one file. It may raise `Unreadable` after giving some of its text."""
        text = ""
        for part in self.parts(file, lambda row, why: skipped(f"{file.name}: row {row}: {why}")):
            text += part.own().decode()
            if not (whole and part.after):
                yield text
                text = ""

    def rows(self, file: File, columns: ColumnChooser | None = None) -> NumberedRows:
        """The file's numbered records. `columns` picks the Parquet columns that are read."""
        return records.read(file, self.encoding, columns)

    def _documents(self, file: File, bad_row: OnBadRow) -> Iterator[str]:
        missing, sample = set(self._fields), None
        for row, record in self.rows(file, self._columns):
            found = self._texts_of(record, missing)
            if isinstance(found, BadRow):
                bad_row(row, found.reason)
            else:
                sample = sample or record
                yield from found
        # A row may lack one field of several, but a field that no row has is a typo.
        if sample and missing:
            raise Unreadable(f"no row has the field {min(missing)!r}{self._advice(sample)}")

    def _texts_of(self, record: Any, missing: set[str]) -> list[str] | BadRow:
        if isinstance(record, BadRow):
            return record
        if not isinstance(record, dict):
            return BadRow("not a JSON object")
        texts, present = [], []
        for field in self._fields:
            try:
                found = fields.texts(record, field)
            except (fields.NotText, RecursionError):
                return BadRow(f"{field!r} is not text{self._advice(record)}")
            if found is not None:
                texts += found
                present.append(field)
        missing.difference_update(present)
        return texts if present else BadRow(f"no text in {self._fields[0]!r}{self._advice(record)}")

    def _columns(self, names: list[str]) -> list[str] | None:
        keys = [fields.key_among(names, field) for field in self._fields]
        return list(dict.fromkeys(key[0] for key in keys if key)) if all(keys) else None

    def _advice(self, record: dict[str, Any]) -> str:
        flag = "under Field" if self._on_page else "with --field (in Python, field=)"
        names = [name[:60] for name in fields.text_fields(record) if name not in self._fields]
        advice = f": choose one of {listed(names, 12)} {flag}" if names else ""
        if is_chat_record(record):
            command = "choose Audit" if self._on_page else "use `audit`"
            advice += f"; to count chats as the model is trained on them, {command}"
        return advice

    def _chunks(self, stream: IO[bytes]) -> Iterator[str]:
        decode = codecs.getincrementaldecoder(self.encoding)().decode
        start = data = stream.read(PART)
        try:
            chunk = decode(data)
            if nuls := chunk.count("\0", 0, 8192):
                if nuls < len(chunk[:8192]) / 100:
                    raise Unreadable("its text holds a NUL character: remove it")
                raise UnicodeError
            while data:
                yield chunk
                data = stream.read(PART)
                chunk = decode(data, not data)
        except UnicodeError:
            if is_binary(start):
                raise NoText("binary") from None
            # One encoding is for all the files of a run, and would skip the others.
            flag = "read it in a run of its own, with its --encoding (in Python, encoding=)"
            fix = "save it as UTF-8" + ("" if self._on_page else f", or {flag}")
            fix = fix if self.encoding == "utf-8" else flag
            raise Unreadable(f"not {self.encoding.upper()}: {fix}") from None


def _parts_of(chunks: Iterable[str]) -> Iterator[Part]:
    """A document's parts: one, unless it is huge. Parts overlap, so each cut can be checked."""
    before = text = ""
    for chunk in chunks:
        text += chunk
        while len(text) > PART + 2 * CONTEXT:
            after = text[PART : PART + CONTEXT]
            yield Part(before + text[:PART] + after, len(before.encode()), len(after.encode()))
            # The context starts with a line, where tokenizers seldom carry anything over.
            lead = text.rfind("\n", PART - 2 * CONTEXT, PART - CONTEXT) + 1 or PART - CONTEXT
            before, text = text[lead:PART], text[PART:]
    yield Part(before + text, len(before.encode()))
