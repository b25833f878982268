"""Refuses a `tokenizer.json` that gives other ids than the tokenizer it was converted from."""

from explorer import progress
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.doctor.compare.search import find_counterexample
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.invisible import quoted


def require_same_ids(original: Tokenizer, converted: Tokenizer) -> None:
    samples = Reader().texts(files.samples(), progress.report)
    if (text := find_counterexample(original, converted, samples)) is not None:
        raise ExplorerError(
            f"{original.name} cannot be converted. As a tokenizer.json it gives other ids at "
            f"{quoted(text)}: its pattern, normalizer or added tokens mean something else there. "
            "Simplify them."
        )
