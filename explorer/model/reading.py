"""From a tokenizer to its model's judged weights, which are cached until their files change."""

import json
import os
import sys
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path

from cachetools import LRUCache, cached

from explorer.core.errors import ExplorerError, LoadingWarning, explained
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import catalogue
from explorer.loading.config_files import validated
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.model import adapter, hub
from explorer.model.checkpoint import SINGLE, Checkpoint, EmbeddingTensors, NoWeights
from explorer.model.judge import Seeds, Weights, judge, seeds_of
from explorer.model.tensors import Matrix, are_equal
from explorer.runtime import policy

TO_DOWNLOAD = "To download the embedding, give `check` --weights (in Python, weights=True)."


def weights_of(tokenizer: Tokenizer, download: bool = False) -> Weights:
    """The weights in the tokenizer's folder, or with `download` in its Hub repo."""
    matrices = matrices_at(tokenizer.facts.checkpoint, tokenizer.vocab_size or 0, download)
    return judged(matrices, seeds_of(tokenizer))


def matrices_at(checkpoint: Path | str | None, vocab_size: int, download: bool) -> list[Matrix]:
    """The embeddings in a local folder, or at a Hub address."""
    if checkpoint is None:
        raise NoWeights("There are no safetensors weights to read. Name a model's folder or repo.")
    if isinstance(checkpoint, Path):
        return matrices_in(_files_in(checkpoint), vocab_size, download, checkpoint)
    if not download:
        raise NoWeights(f"The weights are on the Hub. {TO_DOWNLOAD}")
    return matrices_in({SINGLE: _downloaded(checkpoint, vocab_size)}, vocab_size, download)


def matrices_in(
    paths: Mapping[str, Path], vocab_size: int, download: bool, folder: Path | None = None
) -> list[Matrix]:
    """The input embedding in these files, then the output embedding if that is stored too.

    Only an adapter in a local `folder` may name another folder as its base.
    """
    excerpt = _excerpt(paths, vocab_size)
    if excerpt.adapter_config is None:
        return [Matrix(paths[tensor.file], tensor) for tensor in excerpt.tensors]
    with explained(f"{adapter.CONFIG} is not valid JSON"):
        config = validated(
            adapter.CONFIG, adapter.AdapterConfig, json.loads(excerpt.adapter_config)
        )
    layers = adapter.INPUT_LAYER, adapter.OUTPUT_LAYER
    inputs, outputs = (adapter.parts_of(layer, excerpt.tensors, vocab_size) for layer in layers)
    path = paths[excerpt.tensors[0].file] if excerpt.tensors else Path()
    first, last = (Matrix(path, p["whole"]) if "whole" in p else None for p in (inputs, outputs))
    if first is None or last is None:
        try:
            base = _base_matrices(config, folder, vocab_size, download)
        except ExplorerError as error:
            if first is None:
                raise
            message = f"Only the adapter's own input embedding is judged. {error}"
            warnings.warn(message, LoadingWarning, stacklevel=2)
            base = [first]
        first = first or base[0]
        # A copy that was trained by modules_to_save is no longer tied to the other layer.
        is_copy = any(f".{name}." in first.tensor.name for name in config.modules_to_save or ())
        stays_tied = are_equal(base[0], base[-1]) and (config.ensure_weight_tying or not is_copy)
        last = last or (first if stays_tied else base[-1])
    # PEFT gives the rows that it trains to both layers of a tied model, unless each has its own.
    has_own = isinstance(stated := config.trainable_token_indices, dict) and len(stated) > 1
    if "rows" in inputs and not has_own and are_equal(first, last):
        outputs["rows"] = inputs["rows"]
    pairs = (first, inputs), (last, outputs)
    return [adapter.adapted(matrix, path, parts, config, vocab_size) for matrix, parts in pairs]


def _base_matrices(
    config: adapter.AdapterConfig, folder: Path | None, vocab_size: int, download: bool
) -> list[Matrix]:
    """The embeddings of an adapter's base: in a folder, in the Hub's cache, or downloaded."""
    name = config.base_model_name_or_path or ""
    places = [Path(name), folder / name, folder.parent / name] if folder and name else []
    # The oldest models have no owner in their name.
    listing = catalogue.find(name) if "/" not in name else None
    repo = listing.hub if listing else name
    address = Address.parse(f"{repo}@{config.revision}" if config.revision else repo)
    if local := next(filter(os.path.isdir, places), None):
        paths = _files_in(local)
    elif address is None:
        raise ExplorerError(
            f"The adapter's base, {name[:200]!r}, is no folder here and no Hub repo's owner/name. "
            f"Correct base_model_name_or_path in {adapter.CONFIG}."
        )
    else:
        # Whoever trained the adapter here has its base in the cache.
        paths = hub_cache.snapshot(address) if folder else {}
        if not any(file.endswith(".safetensors") for file in paths):
            paths = {SINGLE: _base_from_hub(address, vocab_size, download)}
    try:
        excerpt = _excerpt(paths, vocab_size)
    except ExplorerError as error:  # Also NoWeights: an adapter's base must have some.
        raise ExplorerError(f"The adapter's base, {name}, cannot be read. {error}") from error
    if excerpt.adapter_config is not None:
        raise ExplorerError(f"The adapter's base, {name}, is an adapter too. {adapter.MERGE_IT}")
    return [Matrix(paths[tensor.file], tensor) for tensor in excerpt.tensors]


def _base_from_hub(address: Address, vocab_size: int, download: bool) -> Path:
    if download:
        return _downloaded(str(address), vocab_size)
    if (earlier := hub.earlier_download(address)) is None:
        raise ExplorerError(f"The adapter's base, {address}, is on the Hub. {TO_DOWNLOAD}")
    message = f"For the adapter's base, {address}, using {hub.described(earlier)}."
    warnings.warn(message, LoadingWarning, stacklevel=2)
    return earlier


def _files_in(folder: Path) -> dict[str, Path]:
    with explained(f"{folder} cannot be read", "Check the path and its permissions."):
        return {path.name: path for path in folder.iterdir() if not path.is_dir()}


def _excerpt(paths: Mapping[str, Path], vocab_size: int) -> EmbeddingTensors:
    def read(name: str, start: int, end: int) -> bytes:
        with paths[name].open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    with explained("The weights cannot be read", "Check the files and their permissions."):
        return Checkpoint(paths, lambda name: paths[name].stat().st_size, read).excerpt(vocab_size)


def _downloaded(checkpoint: str, vocab_size: int) -> Path:
    download = hub.Download(checkpoint, vocab_size)
    if not download.is_cached:
        size = policy.describe_size(download.size)
        print(f"Downloading {size}: the embedding of {checkpoint}", file=sys.stderr)
    return download.fetch()


def judged(matrices: list[Matrix], seeds: Seeds) -> Weights:
    with explained("The weights cannot be read", "Load them again."):
        changed = tuple(path.stat().st_ctime_ns for matrix in matrices for path in matrix.paths)
    return _judged(tuple(matrices), seeds, changed)


@cached(LRUCache(8), condition=threading.Condition())
def _judged(matrices: tuple[Matrix, ...], seeds: Seeds, changed: tuple[int, ...]) -> Weights:
    return judge(list(matrices), seeds)
