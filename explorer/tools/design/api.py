"""The public `load`, `train` and `extend`, whose tokenizers have a `save` method.

Saving needs nearly every layer, so the method cannot be on the class that those layers import.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from explorer.corpus import files
from explorer.corpus.files import Paths
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import build
from explorer.loading.tokenizer_like import TokenizerLike
from explorer.tools.design import conversion
from explorer.tools.design import extend as extending
from explorer.tools.design import train as training
from explorer.tools.design.save import save

TrainingReport = TypeVar("TrainingReport")


class SavableTokenizer(Tokenizer):
    """A loaded tokenizer. Get one from `explorer.load`."""

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> list[str]:
        """Write a folder that `AutoTokenizer` loads with the same ids. Returns notes on its use."""
        return save(self, folder, force)


def load(source: TokenizerLike) -> SavableTokenizer:
    """Load a tokenizer by name, Hub repo, path or `file.py:Class`, or adopt a live object."""
    if isinstance(source, SavableTokenizer):
        return source
    tokenizer = build.load(source)
    # Unless they were edited, the facts stay the engine's, since a server's can change.
    edited = None if tokenizer.facts is tokenizer.engine.facts else tokenizer.facts
    return SavableTokenizer(tokenizer.name, tokenizer.engine, edited)


class TrainedTokenizer(SavableTokenizer, Generic[TrainingReport]):
    """A tokenizer, with the report of its training and the files that were skipped."""

    def __init__(self, tokenizer: Tokenizer, report: TrainingReport, skipped: list[str]) -> None:
        super().__init__(tokenizer.name, tokenizer.engine)
        self.report, self.skipped = report, skipped


def train(
    paths: Paths,
    size: int = 1000,
    pattern: str = "cl100k",
    specials: str | Iterable[str] | None = None,
    digits: str | None = None,
    *,
    indentation: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> TrainedTokenizer[training.Trained]:
    """Train a byte-level BPE of `size` tokens on files, folders or corpora."""
    chosen = training.settings(size, pattern, specials, digits, indentation)
    found = files.find(paths, include, exclude)
    text = training.TrainingText.of_files(found, Reader(encoding, field))
    done = training.in_worker(text, chosen)
    tokenizer = conversion.load_files(f"trained-{done.size}", {"tokenizer.json": done.json})
    return TrainedTokenizer(tokenizer, done, text.skipped)


def extend(
    base: TokenizerLike,
    paths: Paths,
    add: int = 1000,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> TrainedTokenizer[extending.Extension]:
    """Continue a byte-level BPE's training for `add` more tokens. Old ids keep their meaning."""
    extending.require_count(add)
    found = files.find(paths, include, exclude)
    start = extending.base_of(load(base))
    text = training.TrainingText.of_files(found, Reader(encoding, field))
    done = extending.in_worker(start, text, add)
    return TrainedTokenizer(conversion.load_files(done.name, done.files), done, text.skipped)
