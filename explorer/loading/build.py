"""From a `Spec` to a loaded tokenizer, and the cache of those."""

import os
import posixpath
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from explorer import policy, progress
from explorer.engines.engine import Engine
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading import catalogue, formats, hub, live, readers
from explorer.loading.bundle import Bundle
from explorer.loading.formats import Format
from explorer.loading.recipe import Recipe
from explorer.loading.spec import CODE, Spec, local, remote

DEEPEST_RECIPE = 8

_engines: OrderedDict[Spec, Engine] = OrderedDict()
_objects: dict[Spec, Engine] = {}
_locks: "WeakValueDictionary[Spec, Any]" = WeakValueDictionary()
_cache_lock = threading.Lock()


def load(source: Any) -> Tokenizer:
    """Load a tokenizer by name, Hub repo, path or `file.py:Class`, or adopt a live object."""
    if isinstance(source, Tokenizer):
        return source
    if isinstance(source, str | os.PathLike):
        spec = local(source)
        return tokenizer_for(spec) if spec.trusted else Tokenizer(spec.name, _build(spec, 0))
    names = (getattr(source, key, None) for key in ("name", "name_or_path", "__name__"))
    name = next((name for name in names if name and isinstance(name, str)), type(source).__name__)
    return Tokenizer(name, live.adopt(source))


def several(given: Any) -> list[Any]:
    """A list, from a list of names, paths or tokenizers or from just one."""
    alone = isinstance(given, str | os.PathLike) or hasattr(given, "decode") or callable(given)
    return [given] if alone else list(given or ())


def spec_for(source: Any) -> Spec:
    """A spec for anything that `load` takes. An object is kept for the life of the process."""
    if isinstance(source, str | os.PathLike):
        return local(source)
    tokenizer = load(source)
    spec = Spec("object", str(id(tokenizer.engine)), tokenizer.name)
    _objects[spec] = tokenizer.engine
    return spec


def is_loaded(spec: Spec) -> bool:
    return spec in _engines or spec in _objects


def tokenizer_for(spec: Spec, depth: int = 0) -> Tokenizer:
    if spec in _objects:
        return Tokenizer(spec.name, _objects[spec])
    with _cache_lock:
        lock = _locks.setdefault(spec, threading.Lock())
    while not lock.acquire(timeout=0.25):
        progress.report(f"Loading {spec.name}…")
    try:
        engine = _engines.get(spec) or _build(spec, depth)
        with _cache_lock:
            _engines[spec] = engine
            _engines.move_to_end(spec)
            while len(_engines) > policy.current().loaded_tokenizers:
                _engines.popitem(last=False)
    finally:
        lock.release()
    return Tokenizer(spec.name, engine)


def _build(spec: Spec, depth: int) -> Engine:
    if spec.source == "catalogue":
        return _listed(catalogue.listings()[spec.location], depth)
    if spec.source == "hub":
        try:
            files = hub.repo_files(spec.location)
        except ExplorerError as error:
            raise ExplorerError(
                f"{error} {catalogue.suggestion(spec.location, 0.85)}".strip()
            ) from error
        return _from_bundle(Bundle.of_files(files), depth)
    if code := spec.source == "code" and CODE.fullmatch(spec.location):
        return live.from_source(Path(code[1]), code[2])
    if spec.source == "upload":
        return _from_bundle(Bundle.of_zip(Path(spec.location)), depth, spec.base)
    return _from_bundle(Bundle.at(Path(spec.location)), depth)


def _listed(listing: catalogue.Listing, depth: int) -> Engine:
    recipe = Recipe(listing.recipe, listing.name)
    if "base" in listing.recipe:
        return recipe.applied_to(tokenizer_for(remote(listing.recipe["base"])).engine)
    bundle = listing.bundle()
    if not listing.recipe:
        return _from_bundle(bundle, depth)
    found = formats.choose(bundle)
    as_ranks = found.format == Format.VOCAB_JSON
    base = readers.ranks_from_vocab_json(found) if as_ranks else readers.read(found, bundle)
    return recipe.applied_to(base)


def _from_bundle(bundle: Bundle, depth: int, own_base: Spec | None = None) -> Engine:
    found = formats.choose(bundle)
    if found.format != Format.RECIPE:
        return readers.read(found, bundle)
    recipe = Recipe.parse(found.name, found.content)
    if depth > DEEPEST_RECIPE:
        recipe.fail("base", "the recipes lead in a circle. End the chain at a real tokenizer.")
    try:
        base = _build(own_base, depth + 1) if own_base else _base(recipe, bundle, depth + 1)
    except ExplorerError as error:
        if depth:
            raise
        recipe.fail("base", str(error))
    return recipe.applied_to(base)


def _base(recipe: Recipe, bundle: Bundle, depth: int) -> Engine:
    name: str = recipe.values["base"]
    if CODE.fullmatch(name):
        raise ExplorerError("A recipe cannot load Python code. Pass the class with -t instead.")
    if "/" in name or not catalogue.find(name):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(recipe.file), name))
        if inner := bundle.without(recipe.file).narrowed(beside):
            return _from_bundle(inner, depth)
        if bundle.folder and os.path.exists(bundle.folder / beside):  # noqa: PTH110
            return _from_bundle(Bundle.at(bundle.folder / beside), depth)
        if name.startswith((".", "/")) or name.endswith((".json", ".txt", ".model", ".tiktoken")):
            raise ExplorerError(f"{name} is not beside the recipe. Give both together.")
    return tokenizer_for(remote(name), depth).engine
