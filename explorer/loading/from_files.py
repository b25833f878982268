"""Builds a tokenizer from files: a folder, an upload or a Hub repo, and any recipe's base."""

import os
import posixpath
import warnings
from contextlib import suppress
from pathlib import Path

from explorer.core.errors import ExplorerError, LoadingWarning
from explorer.core.wording import listed
from explorer.engines.engine import Engine
from explorer.loading import catalogue, readers
from explorer.loading.auto_tokenizer import read_by_class, read_with_transformers
from explorer.loading.build import tokenizer_for
from explorer.loading.bundle import Bundle
from explorer.loading.config_files import Companions
from explorer.loading.find_tokenizers import main_file
from explorer.loading.formats import FileFormat, Found
from explorer.loading.hub import download
from explorer.loading.hub.address import SITE, Address
from explorer.loading.recipes.apply import applied
from explorer.loading.recipes.recipe import Recipe
from explorer.loading.spec import CODE, LIKE_A_PATH, SERVER, TRANSFORMERS, Spec, remote_spec

MOST_RECIPES = 32
# The recipes that led here, each by its place.
Chain = tuple[str, ...]


def engine_for(spec: Spec, chain: Chain = ()) -> Engine:
    if spec.source == "catalogue":
        return listed_engine(catalogue.listings()[spec.location])
    if spec.source == "transformers" and spec.base:
        return read_with_transformers(_bundle(spec.base, every_form=True))
    found = main_file(bundle := _bundle(spec))
    # In the page, each of these gets a column.
    if spec.source == "path" and found.others:
        message = f"Using {found.name} in {spec.name}, and not {listed(found.others)}."
        warnings.warn(f"{message} To choose, name the file.", LoadingWarning, stacklevel=2)
    return _from_file(found, bundle, chain, spec.base)


def listed_engine(listing: catalogue.Listing) -> Engine:
    if "base" in listing.recipe:
        engine = tokenizer_for(remote_spec(listing.recipe["base"])).engine
    else:
        engine = _repaired(listing)
    if listing.maker in ("llama3", "llama4"):
        engine = engine.with_meta_cuts()
    if listing.recipe:
        engine = applied(Recipe(listing.recipe, listing.name), engine)
    # An entry that builds on another is another model's, as r50k_base is not GPT-2's.
    checkpoint = engine.facts.checkpoint if listing.hub or listing.path.endswith(".toml") else None
    maker = listing.maker or engine.facts.maker
    return engine.update_facts(maker=maker, checkpoint=checkpoint)


def _repaired(listing: catalogue.Listing) -> Engine:
    """An entry's engine. Damaged files in the Hub's cache are downloaded again."""
    if (bundle := listing.bundle()).repo:
        with suppress(ExplorerError):
            if not (engine := from_bundle(bundle)).facts.stored.get("unreadable"):
                return engine
        bundle = listing.bundle(repair=True)
    return from_bundle(bundle)


def _bundle(spec: Spec, every_form: bool = False) -> Bundle:
    """A spec's files. With `every_form`, a repo's other forms of the vocabulary come too."""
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
                f"{spec.name} has no files for transformers. Write a folder with `save`, and "
                "name that folder."
            )
        if not listing.hub or not listing.recipe:
            bundle = listing.bundle()
            # A cache may lack the model's config, by which transformers chooses a class.
            return bundle if "config.json" in bundle.files else listing.bundle(repair=True)
        repo = listing.hub
    try:
        return download.repo_bundle(Address.of(repo), every_form)
    except ExplorerError as error:
        raise ExplorerError(f"{error} {catalogue.suggestion(repo, 0.85)}".strip()) from error


def from_bundle(bundle: Bundle, chain: Chain = ()) -> Engine:
    return _from_file(main_file(bundle), bundle, chain)


def _from_file(found: Found, bundle: Bundle, chain: Chain, own_base: Spec | None = None) -> Engine:
    if found.format == FileFormat.GGUF:  # It holds all its settings, whatever lies beside it.
        return readers.from_gguf(found)
    if found.format != FileFormat.RECIPE:
        companions = Companions(bundle, found.name)
        return read_by_class(found, companions) or readers.read(found, companions)
    recipe = Recipe.parse(found.name, found.content)
    # The page's recipes all have one file name, and none can be its own base.
    place = own_base.location if own_base else _place(bundle, found.name)
    if place in chain:
        raise _circle(found.name)
    if len(chain) >= MOST_RECIPES:
        raise ExplorerError(f"over {MOST_RECIPES} recipes build on one another. Merge some.")
    try:
        longer = (*chain, place)
        base = engine_for(own_base, longer) if own_base else _base(recipe, bundle, longer)
    except ExplorerError as error:
        if chain:
            raise
        recipe.fail("base", str(error))
    # No other library knows of what the recipe changed.
    return applied(recipe, base).update_facts(maker=None, transformers_class=None)


def _base(recipe: Recipe, bundle: Bundle, chain: Chain) -> Engine:
    name: str = recipe.values["base"]
    if CODE.fullmatch(name):
        raise ExplorerError(
            "A recipe cannot load Python code. Name the class as the tokenizer instead."
        )
    bare = name.removeprefix(TRANSFORMERS)
    may_be_a_file = not catalogue.is_exact_name(bare) and not bare.startswith(SERVER)
    if may_be_a_file and (files := _beside(recipe, bundle, bare, chain)):
        return from_bundle(files, chain) if bare == name else read_with_transformers(files)
    spec = remote_spec(name)
    return tokenizer_for(spec).engine if spec.trusted else engine_for(spec, chain)


def _beside(recipe: Recipe, bundle: Bundle, name: str, chain: Chain) -> Bundle | None:
    """The file or folder of this name beside a recipe, if there is one."""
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
