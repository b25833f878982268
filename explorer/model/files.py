"""The files of a whole model, which it needs to run: in a folder, or downloaded from the Hub.

Only config.json and safetensors are ever chosen, so no code or pickle comes with them.
"""

import importlib.util
import re
import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached
from pydantic import BaseModel

from explorer.core.errors import ExplorerError, explained
from explorer.engines.engine import Facts
from explorer.loading import catalogue
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.model import adapter, hub
from explorer.model.checkpoint import INDEX, IS_A_PICKLE, PICKLE, SINGLE
from explorer.model.tensors import AGAIN
from explorer.runtime import policy, progress, writing

CONFIG = "config.json"
CAUSAL_CLASS = re.compile("ForCausalLM|LMHeadModel")


class NotDownloaded(ExplorerError):
    """The model is on the Hub, and not yet in its cache."""


class ShardIndex(BaseModel):
    weight_map: dict[str, str]


class ModelFiles(NamedTuple):
    folder: Path
    size: int
    # When each file last changed, so that a checkpoint which was saved again is loaded again.
    changed: tuple[int, ...]


def why_no_model(facts: Facts) -> str | None:
    """Why a tokenizer has no model to ask, as far as can be told with no network."""
    checkpoint, classes = facts.checkpoint, facts.stored.get("architectures", ())
    if checkpoint is None:
        return "This tokenizer has no model. Name a model's folder or Hub repo, such as gpt2."
    # A chat model that also reads images has a class of another name.
    if classes and not (any(map(CAUSAL_CLASS.search, classes)) or facts.template):
        return f"The model, a {classes[0]}, does not continue a text. Name a causal model."
    small = {entry.hub: name for name, entry in catalogue.listings().items() if entry.small_model}
    if policy.current().public and not (checkpoint in small and has_torch()):
        models = f"only the models of {' and '.join(small.values())}"
        return f"This public page runs {models if has_torch() else 'no models'}."
    if isinstance(checkpoint, Path):
        try:
            _files_in(checkpoint)
        except ExplorerError as error:
            return str(error)
    return None


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def model_files(checkpoint: Path | str) -> ModelFiles:
    """The model in a folder, or in the Hub's cache. Nothing is downloaded."""
    if isinstance(checkpoint, Path):
        return _files_in(checkpoint)
    address = Address.of(checkpoint)
    try:
        return _files_in(hub_cache.snapshot_folder(address) / address.path)
    except ExplorerError:
        raise NotDownloaded(f"The model of {checkpoint} has not been downloaded.") from None


def _files_in(folder: Path) -> ModelFiles:
    with explained(f"The model in {folder} cannot be read", "Check the files' permissions."):
        listed = [path.name for path in folder.iterdir()]
        names = _needed(listed, lambda name: (folder / name).read_bytes())
        stats = [(folder / name).stat() for name in names]
    sizes, changed = zip(*((stat.st_size, stat.st_ctime_ns) for stat in stats), strict=True)
    return ModelFiles(folder, sum(sizes), changed)


def _needed(names: Collection[str], read: Callable[[str], bytes]) -> list[str]:
    """Which of a folder's files make its model."""
    if adapter.CONFIG in names:
        raise ExplorerError(f"{adapter.CONFIG} makes this an adapter. {adapter.MERGE_IT}")
    if SINGLE in names:
        weights = [SINGLE]
    elif INDEX in names:
        with explained(f"{INDEX} is damaged", AGAIN):
            shards = ShardIndex.model_validate_json(read(INDEX)).weight_map
        weights = [INDEX, *sorted(set(shards.values()))]
    else:
        weights = sorted(filter(PICKLE.fullmatch, names)) or [SINGLE]
    for name in (*weights, CONFIG):
        if name not in names:
            raise ExplorerError(f"There is no {name} beside the tokenizer. Save the model there.")
        if name not in (INDEX, CONFIG) and not name.endswith(".safetensors"):
            raise ExplorerError(f"{name} {IS_A_PICKLE}")
    return [*weights, CONFIG]


class ModelDownload:
    """What the Hub's cache lacks of a model. Making one finds the size, and `fetch` gets it.

    The Hub's client has no way to cancel a download, so the files are streamed into its cache.
    """

    def __init__(self, checkpoint: str) -> None:
        self._address = address = Address.of(checkpoint)
        # The commit that the tokenizer came from, if it is cached.
        pinned = address._replace(revision=hub_cache.cached_commit(address) or address.revision)
        self._source = source = hub.HubFolder(pinned)
        self._folder = hub_cache.snapshot_folder(address, source.commit) / address.path
        absent = (n for n in _needed(source.names, source.read) if not (self._folder / n).exists())
        self._sizes = {name: source.size(name) for name in absent}
        self.size = sum(self._sizes.values())
        require_memory(self.size)

    # A whole class may ask at once. This keeps nothing, but lets in one caller for each model.
    @cached(LRUCache(0), key=lambda self: self._folder, condition=threading.Condition())
    def fetch(self) -> None:
        doing, done = f"Downloading {policy.describe_size(self.size)}", 0
        fix = "Make room there, or set HF_HUB_CACHE to a writable folder."
        with explained(f"The model cannot be kept in {self._folder}", fix):
            self._folder.mkdir(parents=True, exist_ok=True)
            for name, size in self._sizes.items():
                if (self._folder / name).exists():
                    continue
                with writing.replacing(self._folder / name) as file:
                    for chunk in self._source.chunks(name, range(size)):
                        done += file.write(chunk)
                        progress.report(f"{doing}: {done / self.size:.0%}", done / self.size)
            hub_cache.record_commit(self._address, self._source.commit)


def memory_bytes() -> int:
    import psutil  # Most commands do not need it.

    return psutil.virtual_memory().total


def require_memory(size: int) -> None:
    if size > memory_bytes():
        sizes = policy.describe_size(size), policy.describe_size(memory_bytes())
        raise ExplorerError(
            f"The model takes {sizes[0]}, and this machine has {sizes[1]} of memory. "
            "Name a smaller model with the same tokenizer."
        )
