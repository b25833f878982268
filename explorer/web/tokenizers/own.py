"""A visitor's own tokenizers: from a Hub name, files or a recipe."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from explorer import policy, worker
from explorer.errors import ExplorerError
from explorer.loading import catalogue
from explorer.loading.recipe import Recipe, restating
from explorer.loading.spec import Spec, local
from explorer.server.uploads import Upload, store
from explorer.server.visitors import Visitor

RECIPE_FILE = "recipe.toml"


def add_files(visitor: Visitor, uploads: Sequence[Upload], name: str | None = None) -> str:
    if not uploads:
        raise ExplorerError("No file was given. Choose the tokenizer's files.")
    paths = [PurePosixPath(upload.name) for upload in uploads]
    plain = (path.name for path in paths if not path.name.endswith(("config.json", "map.json")))
    label = paths[0].parts[0] if len(paths[0].parts) > 1 else next(plain, paths[0].name)
    path = store(visitor, uploads, policy.current().tokenizer_bytes)
    return _add(visitor, _free_name(visitor, name or label), path)


def add_recipe(visitor: Visitor, text: str) -> str:
    """A recipe takes the place of the visitor's earlier one of the same name."""
    recipe = Recipe.parse(RECIPE_FILE, text.removeprefix("\ufeff"))
    name, base = str(recipe.values.get("name", "my-recipe")), None
    if name not in visitor.recipes:
        name = _free_name(visitor, name)
    try:
        named = visitor.spec(recipe.values["base"])
        base = named if named.source in ("upload", "path") else None
    except ExplorerError:
        pass  # Loading says what is wrong with the base, and on which line.
    path = store(visitor, [Upload(RECIPE_FILE, io.BytesIO(text.encode()))], len(text))
    _add(visitor, name, path, base)
    visitor.recipes[name] = text
    return name


def _add(visitor: Visitor, name: str, path: Path, base: Spec | None = None) -> str:
    spec = Spec("upload", str(path), name, base=base)
    try:
        if name not in visitor.own and len(visitor.own) >= policy.current().visitor_tokenizers:
            raise ExplorerError("This page holds all the tokenizers it can. Open a new one.")
        visitor.loading(spec).result()
    except ExplorerError:
        worker.stop(spec)
        visitor.delete(path)
        raise
    if earlier := visitor.own.get(name):
        worker.stop(earlier)
    visitor.own[name] = spec
    return name


def _free_name(visitor: Visitor, wanted: str) -> str:
    # With no slash, it cannot pass for a Hub repo.
    stem = " ".join(wanted.replace("/", " ").split())[:60] or "my-tokenizer"
    # The catalogue takes any name that starts as an OpenAI model's does, so no suffix would do.
    name = stem = f"my {stem}" if catalogue.find(stem) else stem
    number = 1
    while name in visitor.own or name in visitor.launched:
        number += 1
        name = f"{stem} ({number})"
    return name


def recipe_for(visitor: Visitor, name: str) -> str:
    """The recipe to edit: the one it was made from, or one that states what was assumed."""
    if name in visitor.recipes:
        return visitor.recipes[name]
    assumed = visitor.loading(visitor.spec(name)).result().facts.assumed
    return restating(name, {"name": f"{PurePosixPath(name).name}, edited", **assumed})


def reload(visitor: Visitor, name: str) -> None:
    """Try a failed load again, or pick up edits to what was named on the command line."""
    spec = visitor.spec(name)
    visitor.loads.pop(spec, None)
    if spec.source in ("code", "path"):
        worker.stop(spec)
        visitor.own[name] = replace(local(spec.location), name=name)
