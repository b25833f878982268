"""`explorer.train` and `explorer.extend`."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from explorer.corpus import files
from explorer.corpus.files import Paths
from explorer.corpus.reader import Reader
from explorer.loading.build import load
from explorer.training import conversion, training_text
from explorer.training import extend as extending
from explorer.training import train as training
from explorer.training.savable import SavableTokenizer

TrainingReport = TypeVar("TrainingReport")


class TrainedTokenizer(SavableTokenizer, Generic[TrainingReport]):
    """A tokenizer, with the report of its training and the files that were skipped."""

    def __init__(
        self, name: str, saved: dict[str, str], report: TrainingReport, skipped: list[str]
    ) -> None:
        super().__init__(name, conversion.load_files(name, saved).engine)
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
    trained = training.in_worker(
        training_text.of_files(found, Reader(encoding, field), skipped), chosen
    )
    return TrainedTokenizer(
        f"trained-{trained.size}", {"tokenizer.json": trained.json}, trained, skipped
    )


def extend(
    base: Any,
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
    done = extending.in_worker(
        start, training_text.of_files(found, Reader(encoding, field), skipped), add
    )
    return TrainedTokenizer(done.name, done.files, done, skipped)
