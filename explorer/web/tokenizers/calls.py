"""The page's calls for choosing and adding tokenizers."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, TypeAdapter

from explorer.core.errors import ExplorerError
from explorer.loading import catalogue
from explorer.runtime import policy
from explorer.web.backend import user_recipes, user_tokenizers
from explorer.web.backend.routes import Call, Receiver
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Name, Named, Selection, Visitor, description_of

MEMBERS = TypeAdapter(dict[Name, Name])


class NewRecipe(Selection):
    text: str
    # The name of a recipe that states none.
    name: Name = user_recipes.UNNAMED
    # The recipe that was opened for editing. No other is ever overwritten.
    replacing: Name | None = None


class Names(Selection):
    names: list[Name]


class Recipes(Selection):
    recipes: list[tuple[Name, str]] = Field(max_length=policy.current().visitor_tokenizers)


def sources(visitor: Visitor, request: Selection) -> dict[str, Any]:
    """Each column's source, which decides whether a share link can hold it or load it unasked."""
    kinds, repos = [], {}
    travelling: dict[str, str] = {}
    for name in request.tokenizers:
        try:
            root, chain = user_recipes.origin(visitor, name)
        except ExplorerError:
            kinds.append("unknown")
            continue
        kinds.append("launched" if root in visitor.launched.values() else root.source)
        if root.source == "hub":
            repos[name] = root.name
        if root.source != "upload":
            travelling |= {link: visitor.recipes[link] for link in chain}
    return {"sources": kinds, "repos": repos, "recipes": list(travelling.items())}


def resolve(visitor: Visitor, request: Named) -> dict[str, Any]:
    """The column's name for what was typed, or what may have been meant. Nothing is loaded."""
    try:
        return {"name": _column_name(visitor, request.name)}
    except ExplorerError as error:
        problem = str(error).replace(catalogue.suggestion(request.name), "")
        return {"problem": problem, "meant": catalogue.nearest(request.name)}


def _column_name(visitor: Visitor, typed: str) -> str:
    name = typed.strip()
    return name if name in visitor.launched else visitor.spec(name).name


def start_loading(visitor: Visitor, request: Named) -> None:
    def load() -> str:
        name = _column_name(visitor, request.name)
        user_tokenizers.reload(visitor, name)
        description_of(visitor.spec(name))
        return name

    visitor.start("load", load, "Loading")


def reload(visitor: Visitor, request: Named) -> None:
    user_tokenizers.reload(visitor, request.name)


def delete_tokenizers(visitor: Visitor, request: Names) -> None:
    with visitor.own_lock:
        user_tokenizers.delete(visitor, request.names)


def add_recipe(visitor: Visitor, request: NewRecipe) -> dict[str, str]:
    with visitor.own_lock:
        name = user_recipes.add(visitor, request.text, request.name, request.replacing)
        return {"name": name, "text": visitor.recipes[name]}


def restore_recipes(visitor: Visitor, request: Recipes) -> None:
    with visitor.own_lock:
        user_recipes.restore(visitor, dict(request.recipes))


def adopt_recipes(visitor: Visitor, request: Recipes) -> dict[str, Any]:
    with visitor.own_lock:
        return {"adopted": user_recipes.adopt(visitor, request.recipes)}


def recipe(visitor: Visitor, request: Named) -> dict[str, str]:
    return {"text": user_recipes.to_edit(visitor, request.name)}


def receive(visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, Any]:
    added, problems = user_tokenizers.add_each(visitor, uploads)
    if not added:
        raise ExplorerError(" ".join(problems))
    return {"members": [(spec.name, spec.member) for spec in added], "problems": problems}


def receive_kept(visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, str]:
    """Restores saved tokenizers. The first upload maps each one's name to its member."""
    members = MEMBERS.validate_json(uploads[0].stream.read(policy.MB) if uploads else b"")
    user_tokenizers.restore_files(visitor, uploads[1:], members)
    return {}


CALLS: list[Call] = [sources, resolve, start_loading, reload, delete_tokenizers]
CALLS += [recipe, add_recipe, restore_recipes, adopt_recipes]
RECEIVERS = {
    "tokenizer": Receiver(receive, lambda: policy.current().tokenizer_bytes),
    "kept_tokenizer": Receiver(receive_kept, lambda: policy.current().tokenizer_bytes + policy.MB),
}
