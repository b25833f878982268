"""The page's calls for choosing and adding tokenizers."""

from collections.abc import Sequence
from typing import Any

from explorer import policy
from explorer.errors import ExplorerError
from explorer.server.routes import Receiver
from explorer.server.uploads import Upload
from explorer.server.visitors import Named, Selection, Visitor
from explorer.web.tokenizers import own


class Written(Selection):
    text: str


def sources(visitor: Visitor, request: Selection) -> dict[str, Any]:
    """Where each name would come from, so that a link loads nothing unasked."""

    def source(name: str) -> str:
        try:
            return "launched" if name in visitor.launched else visitor.spec(name).source
        except ExplorerError:
            return "unknown"

    return {"sources": [source(name) for name in request.tokenizers]}


def load(visitor: Visitor, request: Named) -> dict[str, str]:
    own.reload(visitor, request.name)
    visitor.loading(visitor.spec(request.name)).result()
    return {"name": request.name.strip()}


def reload(visitor: Visitor, request: Named) -> dict[str, str]:
    own.reload(visitor, request.name)
    return {}


def add_recipe(visitor: Visitor, request: Written) -> dict[str, str]:
    return {"name": own.add_recipe(visitor, request.text)}


def recipe(visitor: Visitor, request: Named) -> dict[str, str]:
    return {"text": own.recipe_for(visitor, request.name)}


def receive(visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, str]:
    return {"name": own.add_files(visitor, uploads)}


CALLS = [sources, load, reload, add_recipe, recipe]
RECEIVERS = {"tokenizer": Receiver(receive, lambda: policy.current().tokenizer_bytes)}
