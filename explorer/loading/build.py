"""From a `Spec` to a loaded tokenizer, and the cache of those."""

import os
import posixpath
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from explorer import policy, progress
from explorer.engines.engine import Engine
from explorer.engines.ranks import RankEngine
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading import catalogue, native_readers, python_objects, readers
from explorer.loading.bundle import Bundle
from explorer.loading.find_tokenizers import main_file
from explorer.loading.formats import FileFormat
from explorer.loading.hub import download
from explorer.loading.hub.address import SITE, Address
from explorer.loading.recipes.recipe import Recipe
from explorer.loading.spec import CODE, LIKE_A_PATH, TRANSFORMERS, Spec, local_spec, remote_spec

MOST_RECIPES = 32
# The recipes that led here, each by its place.
Chain = tuple[str, ...]

_engines: LRUCache[Spec, Engine] = LRUCache(policy.current().loaded_tokenizers)
_objects: "WeakValueDictionary[str, Engine]" = WeakValueDictionary()
_locks: "WeakValueDictionary[Spec, Any]" = WeakValueDictionary()
_cache_lock = threading.Lock()


def load(source: Any) -> Tokenizer:
    """Load a tokenizer by name, Hub repo, path or `file.py:Class`, or adopt a live object."""
    if isinstance(source, Tokenizer):
        return source
    if isinstance(source, str | os.PathLike):
        spec = local_spec(source)
        return tokenizer_for(spec) if spec.trusted else Tokenizer(spec.name, _build(spec))
    names = (getattr(source, key, None) for key in ("name", "name_or_path", "__name__"))
    name = next((name for name in names if name and isinstance(name, str)), type(source).__name__)
    return Tokenizer(name, python_objects.adopt(source))


def as_list(given: Any) -> list[Any]:
    """A list, from a list of names, paths or tokenizers or from just one."""
    alone = isinstance(given, str | os.PathLike) or hasattr(given, "decode") or callable(given)
    return [given] if alone else list(given or ())


def spec_for(source: Any) -> Spec:
    """A spec for anything that `load` takes."""
    if isinstance(source, str | os.PathLike):
        return local_spec(source)
    tokenizer = load(source)
    key = str(id(tokenizer.engine))
    _objects[key] = tokenizer.engine
    return Spec("object", key, tokenizer.name, keeps_alive=tokenizer.engine)


def is_loaded(spec: Spec) -> bool:
    return spec in _engines or spec.source == "object"


def tokenizer_for(spec: Spec) -> Tokenizer:
    if spec.source == "object":
        return Tokenizer(spec.name, _objects[spec.location])
    with _cache_lock:
        lock = _locks.setdefault(spec, threading.Lock())
    while not lock.acquire(timeout=0.25):
        progress.report(f"Loading {spec.name}…")
    try:
        with _cache_lock:
            engine = _engines.get(spec)
        engine = engine or _build(spec)
        with _cache_lock:
            _engines[spec] = engine
    finally:
        lock.release()
    return Tokenizer(spec.name, engine)


def _build(spec: Spec, chain: Chain = ()) -> Engine:
    if spec.source == "catalogue":
        return _listed(catalogue.listings()[spec.location])
    if code := spec.source == "code" and CODE.fullmatch(spec.location):
        return python_objects.from_source(Path(code[1]), code[2])
    if spec.source == "transformers" and spec.base:
        return readers.read_with_transformers(_bundle(spec.base, every_form=True))
    return from_bundle(_bundle(spec), chain, spec.base)


def _bundle(spec: Spec, every_form: bool = False) -> Bundle:
    """With `every_form`, a repo's other files for the same vocabulary come too."""
    if spec.source == "path":
        return Bundle.at(Path(spec.location))
    if spec.source == "upload":
        whole = Bundle.of_zip(Path(spec.location))
        return whole.narrowed(spec.member) or whole
    repo = spec.location
    if spec.source == "catalogue":
        listing = catalogue.listings()[spec.location]
        if not (listing.hub or listing.path or (listing.package and not listing.recipe)):
            raise ExplorerError(
                f"{spec.name} has no files for transformers. Write some with "
                f"`tokenizer-explorer save -t {listing.name} -o FOLDER`, and name that folder."
            )
        if not listing.hub or not listing.recipe:
            bundle = listing.bundle()
            # A cache may lack the model's config, by which transformers chooses a class.
            return bundle if "config.json" in bundle.files else listing.bundle(repair=True)
        repo = listing.hub
    address = Address.parse(repo)
    assert address
    try:
        return download.repo_bundle(address, every_form)
    except ExplorerError as error:
        raise ExplorerError(f"{error} {catalogue.suggestion(repo, 0.85)}".strip()) from error


def _listed(listing: catalogue.Listing) -> Engine:
    if "base" in listing.recipe:
        engine = tokenizer_for(remote_spec(listing.recipe["base"])).engine
    else:
        bundle = listing.bundle()
        try:
            engine = _listed_files(listing, bundle)
        except ExplorerError:
            if not bundle.repo:
                raise
            engine = _listed_files(listing, listing.bundle(repair=True))
    if listing.maker in ("llama3", "llama4") and isinstance(engine, RankEngine):
        engine = RankEngine(replace(engine.table, cuts_as_meta=True))
    if listing.recipe:
        engine = Recipe(listing.recipe, listing.name).applied_to(engine)
    engine.facts = replace(engine.facts, maker=listing.maker or engine.facts.maker)
    return engine


def _listed_files(listing: catalogue.Listing, bundle: Bundle) -> Engine:
    if listing.recipe and (found := main_file(bundle)).format == FileFormat.VOCAB_JSON:
        return native_readers.ranks_from_vocab_json(found)
    return from_bundle(bundle)


def from_bundle(bundle: Bundle, chain: Chain = (), own_base: Spec | None = None) -> Engine:
    found = main_file(bundle)
    if found.format != FileFormat.RECIPE:
        return readers.read(found, bundle)
    recipe = Recipe.parse(found.name, found.content)
    # The page's recipes all have one file name, and none can be its own base.
    place = own_base.location if own_base else _place(bundle, found.name)
    if place in chain:
        raise _circle(found.name)
    if len(chain) >= MOST_RECIPES:
        raise ExplorerError(f"over {MOST_RECIPES} recipes build on one another. Merge some.")
    try:
        longer = (*chain, place)
        base = _build(own_base, longer) if own_base else _base(recipe, bundle, longer)
    except ExplorerError as error:
        if chain:
            raise
        recipe.fail("base", str(error))
    engine = recipe.applied_to(base)
    # No other library knows of what the recipe changed.
    engine.facts = replace(engine.facts, maker=None, transformers_class=None)
    return engine


def _base(recipe: Recipe, bundle: Bundle, chain: Chain) -> Engine:
    name: str = recipe.values["base"]
    if CODE.fullmatch(name):
        raise ExplorerError("A recipe cannot load Python code. Pass the class with -t instead.")
    bare = name.removeprefix(TRANSFORMERS)
    if ("/" in bare or not catalogue.find(bare)) and (
        files := _beside(recipe, bundle, bare, chain)
    ):
        return from_bundle(files, chain) if bare == name else readers.read_with_transformers(files)
    spec = remote_spec(name)
    return tokenizer_for(spec).engine if spec.trusted else _build(spec, chain)


def _beside(recipe: Recipe, bundle: Bundle, name: str, chain: Chain) -> Bundle | None:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(recipe.file), name))
    if _place(bundle, path) in chain:
        raise _circle(name)
    if inner := bundle.without(recipe.file).narrowed(path):
        return inner
    if bundle.folder and os.path.exists(bundle.folder / path):  # noqa: PTH110
        return Bundle.at(bundle.folder / path)
    if LIKE_A_PATH.search(name) and not SITE.match(name):
        raise ExplorerError(f"{name} is not beside the recipe. Give both together.")
    return None


def _place(bundle: Bundle, name: str) -> str:
    return os.path.realpath(bundle.folder / name) if bundle.folder else f"{bundle.repo}:{name}"


def _circle(name: str) -> ExplorerError:
    return ExplorerError(
        f"the recipes lead in a circle, back to {name}. End the chain at a real tokenizer."
    )
