"""The text to learn from, with a tenth held out so that the result is measured fairly."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.runtime import policy, progress

# Texts are cut into blocks, at the start of a line if possible.
BLOCK = re.compile(r".{1,600}(?:\Z|\n(?=\S))|.{1,600}\n|.{1,600}", re.S)
# Of a text of up to this many bytes nothing is held out, and its training can be replayed.
SMALL = 2400


class TrainingText(NamedTuple):
    seen: list[str]
    held_out: list[str]

    @property
    def measured(self) -> list[str]:
        return self.held_out or self.seen


def of_files(files: Iterable[File], reader: Reader, skipped: list[str]) -> TrainingText:
    """The training text in these files. Why a file could not be read is added to `skipped`."""
    return of_texts(reader.texts(files, skipped.append), skipped)


def of_texts(texts: Iterable[str], skipped: Iterable[str] = ()) -> TrainingText:
    kept: list[str] = []
    size, limit = 0, policy.current().train_bytes
    for text in texts:
        progress.checkpoint()
        size += len(text.encode())
        policy.require_size("The training text", size, limit, "Train on a sample of it.")
        kept.append(text)
    if not size:
        why = next((f" (skipped {reason})" for reason in skipped), "")
        raise ExplorerError(f"There is no text to train on{why}. Give some.")
    if size <= SMALL:
        return TrainingText(kept, [])
    blocks = [block for text in kept for block in BLOCK.findall(text)]
    held_out = blocks[1::10]
    del blocks[1::10]
    return TrainingText(blocks, held_out)
