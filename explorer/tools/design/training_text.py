"""The text that a tokenizer learns from, and the text that is held out to measure it on."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from explorer.core.errors import ExplorerError
from explorer.core.wording import plural
from explorer.corpus.files import File, Paths, find, samples
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Unreadable
from explorer.runtime import policy, progress

# Texts are cut into blocks, at the start of a line if possible.
BLOCK = re.compile(r".{1,600}(?:\Z|\n(?=\S))|.{1,600}\n|.{1,600}", re.S)
# `tokenizers` needs 200 bytes of memory for each byte of a text, so it gets a huge one in parts.
# They end between a letter or digit and a line break, where every named pattern and rule cuts.
PART = re.compile(r".{1,400000}(?:\Z|(?<=[^\W_])(?=[\r\n]))|.{1,400000}", re.S)
# Of a text of up to this many bytes nothing is held out, and its training can be replayed.
SMALL = 2400


class TrainingText(NamedTuple):
    """The text to learn from, and other text on which the result is measured fairly."""

    seen: list[str]
    held_out: list[str]
    # Why each file that could not be read was left out.
    skipped: list[str]
    # For the user: which text was held out.
    about: str

    @property
    def measured(self) -> list[str]:
        return self.held_out or self.seen

    @classmethod
    def of_paths(
        cls,
        paths: Paths | None,
        held_out: Paths | None,
        include: str | Sequence[str],
        exclude: str | Sequence[str],
        reader: Reader,
        whole: bool = False,
    ) -> Self:
        """As `of_files`. With `paths=None`, the text is the samples."""
        found = samples() if paths is None else find(paths, include, exclude)
        given = None if held_out is None else find(held_out, include, exclude)
        return cls.of_files(found, reader, given, whole)

    @classmethod
    def of_files(
        cls,
        files: Iterable[File],
        reader: Reader,
        held_out: Iterable[File] | None = None,
        whole: bool = False,
    ) -> Self:
        """Reads files. By default a tenth is held out: of each file, or as `whole` files."""
        skipped: list[str] = []
        texts = _read(_documents(files, reader, skipped), skipped, "to train on")
        if held_out is not None:
            unread: list[str] = []
            given = _read(_documents(held_out, reader, unread), unread, "to hold out")
            return cls._apart(texts, given, skipped + unread)
        if not whole:
            return cls.of_texts(texts, skipped)
        if len(set(texts)) > 1:
            return cls._apart(texts, _tenth_of(texts), skipped)
        text, about = texts[0], "As there is only one file, its last tenth was held out."
        if len(text) <= SMALL:
            raise ExplorerError("The text is too short to hold any out. Give two files or more.")
        cut = len(text) * 9 // 10
        cut = text.rfind("\n", cut * 9 // 10, cut) + 1 or cut
        return cls([text[:cut]], [text[cut:]], skipped, f"{about} Other files will do worse.")

    @classmethod
    def of_texts(cls, texts: Iterable[str], skipped: Iterable[str] = ()) -> Self:
        kept = _read(texts, [], "to train on")
        if size_of(kept) <= SMALL:
            return cls(kept, [], list(skipped), "The text is too short to hold any out.")
        blocks = [block for text in kept for block in BLOCK.findall(text)]
        held_out = blocks[1::10]
        del blocks[1::10]
        return cls(blocks, held_out, list(skipped), "A tenth of the text was held out of training.")

    @classmethod
    def _apart(cls, texts: list[str], held_out: list[str], skipped: list[str]) -> Self:
        """Leaves the held-out texts, and any copy of them, out of the training text."""
        unwanted = set(held_out)
        seen = [text for text in texts if text not in unwanted]
        if not seen:
            raise ExplorerError("Every file to train on is held out too. Hold out other files.")
        held, rest = (
            f"{plural(len(part), 'document')} ({policy.describe_size(size_of(part))})"
            for part in (held_out, seen)
        )
        return cls(
            seen, held_out, skipped, f"Measured on {held}, after training on the other {rest}."
        )


def size_of(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def in_parts(texts: Iterable[str]) -> Iterator[str]:
    return (part for text in texts for part in PART.findall(text))


def batches(texts: Iterable[str], characters: int = 1_000_000) -> Iterator[list[str]]:
    """The texts in lists of about that many characters. The last list may be empty."""
    batch, size = list[str](), 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= characters:
            yield batch
            batch, size = [], 0
    yield batch


def _documents(files: Iterable[File], reader: Reader, skipped: list[str]) -> Iterator[str]:
    """The text of each file, or of each record of a corpus. A damaged file gives none."""
    for file in files:
        try:
            parts = list(_within_limit(reader.texts_in(file, skipped.append)))
        except Unreadable as reason:
            skipped.append(f"{file.name}: {reason}")
        else:
            yield from parts if reader.is_corpus(file) else ["".join(parts)]


def _read(texts: Iterable[str], skipped: list[str], purpose: str) -> list[str]:
    if kept := list(filter(None, _within_limit(texts))):
        return kept
    why = f" (skipped {skipped[0]})" if skipped else ""
    raise ExplorerError(f"There is no text {purpose}{why}. Give some.")


def _within_limit(texts: Iterable[str]) -> Iterator[str]:
    size, limit = 0, policy.current().train_bytes
    for text in texts:
        progress.checkpoint()
        size += len(text.encode())
        policy.require_size("The training text", size, limit, "Train on a sample of it.")
        yield text


def _tenth_of(texts: list[str]) -> list[str]:
    """Whole texts, as near to a tenth of the bytes as they come. Their order does not matter."""
    distinct = sorted(set(texts), key=lambda text: (zlib.crc32(text.encode()), text))
    room, chosen = size_of(distinct) / 10, []
    for text in distinct:
        if (size := len(text.encode())) / 2 < room:
            chosen.append(text)
            room -= size
    return chosen or [min(distinct, key=len)]
