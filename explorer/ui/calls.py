"""Everything that the page's JavaScript can ask. Each call takes the visitor and its request."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from explorer import policy
from explorer.counting import summary
from explorer.counting.reading import Reader
from explorer.drawing.plots import PALETTE
from explorer.errors import ExplorerError
from explorer.loading import catalogue
from explorer.ui import lessons, own
from explorer.ui.explore import details, view
from explorer.ui.uploads import Upload, corpus, store
from explorer.ui.visitors import Name, Selection, Visitor

EXAMPLES = Path(__file__).parents[1] / "data" / "examples.toml"


class Named(Selection):
    name: Name


class Written(Selection):
    text: str


class Numbered(Selection):
    number: int


class Download(Selection):
    what: Literal["counts.csv", "counts.json", "tokenizer.json"]


def start(visitor: Visitor, request: Selection) -> dict[str, Any]:
    return {
        "catalogue": {name: entry.about for name, entry in catalogue.listings().items()},
        "models": catalogue.model_names(),
        "launched": list(visitor.launched),
        "defaults": catalogue.DEFAULTS,
        "spares": catalogue.SPARES,
        "palette": PALETTE,
        "limits": asdict(policy.current()),
        **tomllib.loads(EXAMPLES.read_text("utf-8")),
    }


def ping(visitor: Visitor, request: Selection) -> dict[str, str]:
    """Keeps an open page's uploads, and lets it notice a restart."""
    return {}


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
    visitor.loading(visitor.spec(request.name)).future.result()
    return {"name": request.name.strip()}


def reload(visitor: Visitor, request: Named) -> dict[str, str]:
    own.reload(visitor, request.name)
    return {}


def add_recipe(visitor: Visitor, request: Written) -> dict[str, str]:
    return {"name": own.add_recipe(visitor, request.text)}


def recipe(visitor: Visitor, request: Named) -> dict[str, str]:
    return {"text": own.recipe_for(visitor, request.name)}


def template(visitor: Visitor, request: Named) -> dict[str, str]:
    profile = visitor.loading(visitor.spec(request.name)).future.result()
    return {"text": profile.facts.template or ""}


def lesson(visitor: Visitor, request: Numbered) -> dict[str, Any]:
    return lessons.opened(request.number)


def file(visitor: Visitor, request: Named) -> dict[str, str]:
    """A file of the last count. Its name is looked up in that list, and is never a path."""
    found = next((file for file in corpus(visitor, "files") if file.name == request.name), None)
    if found is None:
        raise ExplorerError("That file is no longer on the server. Drop the files again.")
    policy.require_size(found.name, found.size, policy.current().text_bytes, "Open a smaller file.")
    return {"text": "".join(Reader(field=None).texts([found], lambda reason: None))}


def forget_files(visitor: Visitor, request: Named) -> dict[str, str]:
    if path := visitor.corpora.pop(request.name, None):
        visitor.delete(path)
    return {}


def download(visitor: Visitor, request: Download) -> dict[str, str]:
    if request.what == "tokenizer.json" and visitor.trained:
        return {"text": visitor.trained}
    if request.what == "tokenizer.json" or visitor.counts is None:
        raise ExplorerError("The server no longer holds that result. Run it again.")
    write = summary.as_csv if request.what == "counts.csv" else summary.as_json
    return {"text": write(visitor.counts)}


def upload(visitor: Visitor, purpose: str, uploads: Sequence[Upload]) -> dict[str, str]:
    if purpose == "tokenizer":
        return {"name": own.add_files(visitor, uploads)}
    path = store(visitor, uploads, upload_limit(purpose))
    if earlier := visitor.corpora.get(purpose):
        visitor.delete(earlier)
    visitor.corpora[purpose] = path
    return {}


def upload_limit(purpose: str) -> int:
    limits = policy.current()
    return limits.tokenizer_bytes if purpose == "tokenizer" else limits.upload_bytes


CALLS: dict[str, Callable[[Visitor, Any], dict[str, Any]]] = {
    call.__name__: call
    for call in (
        *(view.view, view.settle, details.inspect, details.seek, details.findings, details.export),
        *(start, ping, sources, load, reload, add_recipe, recipe, template),
        *(lesson, file, forget_files, download),
    )
}
