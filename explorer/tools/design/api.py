"""`explorer.train` and `explorer.extend`."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from explorer.corpus import files
from explorer.corpus.files import Paths
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import load
from explorer.loading.tokenizer_like import TokenizerLike
from explorer.tools.design import conversion, training_text
from explorer.tools.design import extend as extending
from explorer.tools.design import train as training
from explorer.tools.design.savable import SavableTokenizer

TrainingReport = TypeVar("TrainingReport")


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
    skipped: list[str] = []
    text = training_text.of_files(found, Reader(encoding, field), skipped)
    done = training.in_worker(text, chosen)
    tokenizer = conversion.load_files(f"trained-{done.size}", {"tokenizer.json": done.json})
    return TrainedTokenizer(tokenizer, done, skipped)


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
    skipped: list[str] = []
    text = training_text.of_files(found, Reader(encoding, field), skipped)
    done = extending.in_worker(start, text, add)
    return TrainedTokenizer(conversion.load_files(done.name, done.files), done, skipped)
