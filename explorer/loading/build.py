"""From anything that names or is a tokenizer to a loaded `Tokenizer`, and the cache of those."""

import json
import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol
from weakref import WeakValueDictionary

from cachetools import LRUCache

from explorer.core.errors import ExplorerError, LoadingWarning
from explorer.engines.engine import Engine, Facts
from explorer.engines.ranks import NO_SPLITTING
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import catalogue, openai_encodings
from explorer.loading.spec import Spec, local_spec
from explorer.runtime import policy, progress


class EncodesAndDecodes(Protocol):
    """A loaded tokenizer: ours, a library's, or an object of the user's own class."""

    @property
    def encode(self) -> Callable[..., Any]: ...

    @property
    def decode(self) -> Callable[..., Any]: ...


# A name or a path, a loaded tokenizer, or a class or function that makes one.
TokenizerLike = str | os.PathLike[str] | EncodesAndDecodes | Callable[[], EncodesAndDecodes]


_engines: LRUCache[Spec, Engine] = LRUCache(policy.current().loaded_tokenizers)
_objects: "WeakValueDictionary[str, Engine]" = WeakValueDictionary()
_locks: "WeakValueDictionary[Spec, Any]" = WeakValueDictionary()
_cache_lock = threading.Lock()


class NeedsPattern(ExplorerError):
    """A rank file that no known split pattern fits. It can still be the base of a recipe."""


def load(source: TokenizerLike) -> Tokenizer:
    """Load a tokenizer from a name, Hub repo, path, `file.py:Class`, `server:URL` or object."""
    if isinstance(source, Tokenizer):
        source.engine.refresh()
        return source
    if isinstance(source, str | os.PathLike):
        spec = local_spec(source)
        is_listed = spec.source == "catalogue"
        return tokenizer_for(spec) if is_listed else Tokenizer(spec.name, build_engine(spec))
    names = (getattr(source, key, None) for key in ("name", "name_or_path", "__name__"))
    name = next((name for name in names if name and isinstance(name, str)), type(source).__name__)
    return Tokenizer(name, _built("loading.python_objects:adopt", source))


def spec_for(source: TokenizerLike) -> Spec:
    """A spec for anything that `load` takes."""
    if isinstance(source, str | os.PathLike):
        return local_spec(source)
    tokenizer = load(source)
    key = str(id(tokenizer.engine))
    _objects[key] = tokenizer.engine
    edit = None if tokenizer.facts is tokenizer.engine.facts else tokenizer.facts.template
    return Spec("object", key, tokenizer.name, template=edit, keeps_alive=tokenizer.engine)


def is_loaded(spec: Spec) -> bool:
    return spec.unedited in _engines or spec.source == "object"


def has_changed(spec: Spec, facts: Facts) -> bool:
    """Whether a server was found restarted since it had these facts. It is not asked again."""
    with _cache_lock:
        engine = _objects.get(spec.location) or _engines.get(spec.unedited)
    return facts.renders_requests and engine is not None and engine.facts is not facts


def tokenizer_for(spec: Spec) -> Tokenizer:
    """A spec's tokenizer. Specs that differ only in their template share one engine."""
    engine = _objects[spec.location] if spec.source == "object" else _cached(spec.unedited)
    engine.refresh()
    tokenizer = Tokenizer(spec.name, engine)
    return tokenizer if spec.template is None else tokenizer.with_template(spec.template)


def _cached(spec: Spec) -> Engine:
    with _cache_lock:
        lock = _locks.setdefault(spec, threading.Lock())
    while not lock.acquire(timeout=0.25):
        progress.report(f"Loading {spec.name}…")
    try:
        with _cache_lock:
            engine = _engines.get(spec)
        engine = engine or build_engine(spec)
        with _cache_lock:
            _engines[spec] = engine
    finally:
        lock.release()
    return engine


def build_engine(spec: Spec) -> Engine:
    """A new engine, which the cache does not keep."""
    if spec.source == "catalogue":
        return _listed(catalogue.listings()[spec.location])
    if spec.source == "code":
        return _built("loading.python_objects:engine_for", spec.location)
    if spec.source == "server":
        return _built("engines.remote.connect:engine_at", spec.location)
    engine = _built("loading.from_files:engine_for", spec)
    if engine.facts.assumed.get("pattern", "") is None:
        raise NeedsPattern(
            f"{spec.name} states no split pattern, and its tokens fit none that is known. Write "
            f"a recipe with version = 1, base = '{Path(spec.name).name}' and the pattern that it "
            f"was trained with. If it was trained with none, pattern = '{NO_SPLITTING}'."
        )
    # The page says this in the column's header.
    if engine.facts.assumed and spec.source != "upload":
        message = f"{spec.name} leaves settings open. Assumed, from its tokens: "
        message += f"{describe_assumed(engine.facts)}. A recipe can state others."
        warnings.warn(message, LoadingWarning, stacklevel=3)
    return engine


def _listed(listing: catalogue.Listing) -> Engine:
    if listing.url:
        engine = openai_encodings.engine_for(listing)
    elif listing.built_by:
        engine = _built(listing.built_by)
    else:
        engine = _built("loading.from_files:listed_engine", listing)
    if listing.api:  # Any template and weights beside its files are another model's.
        engine.update_facts(api=listing.api, template=None, templates={}, checkpoint=None)
    return engine


def describe_assumed(facts: Facts) -> str:
    """The settings that the files left open, as a recipe would state them."""
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in facts.assumed.items())


def _built(function: str, *source: object) -> Engine:
    """Calls a function that is imported only now, as the libraries of each are slow to import."""
    engine: Engine = resolve_name(f"explorer.{function}")(*source)
    return engine
