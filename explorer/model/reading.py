"""From a tokenizer to its model's judged weights, which are cached until their files change."""

import sys
import threading
from pathlib import Path

from cachetools import LRUCache, cached

from explorer.core.errors import explained
from explorer.engines.tokenizer import Tokenizer
from explorer.model.checkpoint import SINGLE, NoWeights, matrices_in
from explorer.model.judge import Weights, judge
from explorer.model.tensors import Matrix
from explorer.model.untrained_group import Seeds, seeds_of
from explorer.runtime import policy


def weights_of(tokenizer: Tokenizer, download: bool = False) -> Weights:
    """The weights in the tokenizer's folder, or with `download` in its Hub repo."""
    matrices = matrices_at(tokenizer.facts.checkpoint, tokenizer.vocab_size or 0, download)
    return judged(matrices, seeds_of(tokenizer))


def matrices_at(checkpoint: Path | str | None, vocab_size: int, download: bool) -> list[Matrix]:
    """The embeddings in a local folder, or at a Hub address."""
    if checkpoint is None:
        raise NoWeights("There are no safetensors weights to read. Name a model's folder or repo.")
    if isinstance(checkpoint, Path):
        with explained(f"{checkpoint} cannot be read", "Check the path and its permissions."):
            paths = {path.name: path for path in checkpoint.iterdir() if not path.is_dir()}
        return matrices_in(paths, vocab_size)
    if not download:
        raise NoWeights(
            "The weights are on the Hub. To download the embedding, add --weights "
            "(in Python, weights=True)."
        )
    return matrices_in({SINGLE: _downloaded(checkpoint, vocab_size)}, vocab_size)


def _downloaded(checkpoint: str, vocab_size: int) -> Path:
    from explorer.model.hub import Download  # The Hub's client is slow to import.

    download = Download(checkpoint, vocab_size)
    if not download.path.exists():
        size = policy.describe_size(download.size)
        print(f"Downloading {size}: the embedding of {checkpoint}", file=sys.stderr)
    return download.fetch()


def judged(matrices: list[Matrix], seeds: Seeds) -> Weights:
    with explained("The weights cannot be read", "Load them again."):
        changed = tuple(matrix.path.stat().st_ctime_ns for matrix in matrices)
    return _judged(tuple(matrices), seeds, changed)


@cached(LRUCache(8), condition=threading.Condition())
def _judged(matrices: tuple[Matrix, ...], seeds: Seeds, changed: tuple[int, ...]) -> Weights:
    return judge(list(matrices), seeds)
