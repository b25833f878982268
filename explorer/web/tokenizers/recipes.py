"""The page's calls about a visitor's recipes: written there, saved earlier, or from a link."""

import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field

from explorer.core.errors import ExplorerError
from explorer.engines.ranks import NO_SPLITTING
from explorer.loading.build import NeedsPattern
from explorer.loading.recipes.recipe import Recipe, recipe_stating, with_value
from explorer.loading.spec import TRANSFORMERS, Spec, remote_spec
from explorer.runtime import policy
from explorer.web.backend import user_tokenizers
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Name, Visitor

RECIPE_FILE = "recipe.toml"
UNNAMED = "my-recipe"
# Each recipe's name and text.
Recipes = Annotated[list[tuple[Name, str]], Field(max_length=policy.current().visitor_tokenizers)]


def add_recipe(
    visitor: Visitor, text: str, name: Name = UNNAMED, replacing: Name | None = None
) -> dict[str, str]:
    """Loads a recipe, called `name` if it states none. Only `replacing` may be overwritten."""
    stated = _parsed(text).values.get("name")
    keeps_name = stated is None or user_tokenizers.plain_name(stated) == replacing
    with visitor.own_lock:
        if replacing in visitor.recipes and keeps_name:
            name = str(replacing)
        else:
            same = (other for other, own_text in visitor.recipes.items() if own_text == text)
            name = next(same, None) or user_tokenizers.free_name(visitor, stated or name)
        _define(visitor, name, text if stated is None else _named(text, name), user_tokenizers.add)
        return {"name": name, "text": visitor.recipes[name]}


def restore_recipes(visitor: Visitor, recipes: Recipes) -> None:
    """Defines saved recipes, given in any order. A recipe loads only when it is a column."""
    waiting = dict(recipes)

    def restore(name: str) -> None:
        text = waiting.pop(name)
        base = _base_of(text).removeprefix(TRANSFORMERS)
        if base in waiting:
            restore(base)
        user_tokenizers.require_plain(name)
        _define(visitor, name, text)

    with visitor.own_lock:
        while waiting:
            restore(next(iter(waiting)))


def adopt_recipes(visitor: Visitor, recipes: Recipes) -> dict[str, Any]:
    """Defines a link's recipes under free names, and returns each name with its updated text."""
    given: dict[str, str] = {}
    adopted = []
    with visitor.own_lock:
        for wanted, text in recipes:
            base = _base_of(text)
            if given.get(base, base) != base:
                text = with_value(text, "base", given[base])
            name = _same_recipe(visitor, text) or user_tokenizers.free_name(visitor, wanted)
            if name not in visitor.recipes:
                _define(visitor, name, _named(text, name))
            given[wanted] = name
            adopted.append((name, visitor.recipes[name]))
    return {"adopted": adopted}


def _same_recipe(visitor: Visitor, text: str) -> str | None:
    """The name under which a link's recipe was adopted, if the link was opened before."""
    values = {**_parsed(text).values, "name": ""}
    for name, own_text in visitor.recipes.items():
        # An edit is slow, so the values are compared first.
        if {**_parsed(own_text).values, "name": ""} == values and own_text == _named(text, name):
            return name
    return None


def _named(text: str, name: str) -> str:
    """The recipe's text with `name` in it, so that an edit replaces this recipe."""
    stated = _parsed(text).values.get("name", UNNAMED)
    return text if user_tokenizers.plain_name(stated) == name else with_value(text, "name", name)


def _define(
    visitor: Visitor,
    name: str,
    text: str,
    define: Callable[[Visitor, Spec], object] = user_tokenizers.define,
) -> None:
    spec = _spec(visitor, name, text)
    try:
        define(visitor, spec)
    finally:
        user_tokenizers.delete_if_unused(visitor, spec.location)
    visitor.recipes[name] = text


def _spec(visitor: Visitor, name: str, text: str) -> Spec:
    parsed = _parsed(text)
    bases = []
    # Loading says what is wrong with the base, and on which line.
    with suppress(ExplorerError):
        bases = list(user_tokenizers.chain(visitor.spec(parsed.values["base"]).unedited))
    if any(base.source == "upload" and base.name == name for base in bases):
        parsed.fail("base", f"{name} would build on itself. Give this recipe another name.")
    is_own = bool(bases) and bases[-1].source in ("upload", "path")
    path = store(visitor, [Upload(RECIPE_FILE, io.BytesIO(text.encode()))], len(text))
    return Spec("upload", str(path), name, base=bases[0] if is_own else None)


def _parsed(text: str) -> Recipe:
    return Recipe.parse(RECIPE_FILE, text.removeprefix("\ufeff"))


def _base_of(text: str) -> str:
    return str(_parsed(text).values["base"])


def origin(visitor: Visitor, name: str) -> tuple[Spec, list[str]]:
    """The tokenizer at the root of a chain of recipes, and those recipes' names in order."""
    chain = list(user_tokenizers.chain(visitor.spec(name)))
    uploads = [spec.name for spec in reversed(chain) if spec.source == "upload"]
    recipes = [other for other in uploads if other in visitor.recipes]
    root = chain[-1]
    if root.source == "upload" and root.name in visitor.recipes:
        *_, root = user_tokenizers.chain(remote_spec(_base_of(visitor.recipes[root.name])))
    return root, recipes


def recipe(visitor: Visitor, name: Name) -> dict[str, str]:
    """A tokenizer's recipe, or a new recipe that states the settings that loading assumed."""
    if name in visitor.recipes:
        return {"text": _named(visitor.recipes[name], name)}
    try:
        assumed = visitor.facts(name).assumed
    except NeedsPattern:
        assumed = {"pattern": NO_SPLITTING}
    values = {"name": f"{PurePosixPath(name).name}, edited", **assumed}
    return {"text": recipe_stating(name, values)}


CALLS = [recipe, add_recipe, restore_recipes, adopt_recipes]
