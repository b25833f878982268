"""The page's calls for choosing and adding tokenizers."""

from collections.abc import Sequence
from typing import Any

from pydantic import RootModel

from explorer.core.errors import ExplorerError
from explorer.loading import catalogue
from explorer.runtime import policy
from explorer.web.backend import user_tokenizers
from explorer.web.backend.routes import Call, Receiver
from explorer.web.backend.uploads import Upload, about
from explorer.web.backend.visitors import Name, Visitor, description_of
from explorer.web.tokenizers import recipes


def sources(visitor: Visitor, tokenizers: list[str]) -> dict[str, Any]:
    """Each column's source, which decides whether a share link can hold it or load it unasked."""
    kinds, repos = [], {}
    travelling: dict[str, str] = {}
    for name in tokenizers:
        try:
            root, chain = recipes.origin(visitor, name)
        except ExplorerError:
            kinds.append("unknown")
            continue
        kinds.append("launched" if root in visitor.launched.values() else root.source)
        if root.source == "hub":
            repos[name] = root.name
        if root.source != "upload":
            travelling |= {link: visitor.recipes[link] for link in chain}
    return {"sources": kinds, "repos": repos, "recipes": list(travelling.items())}


def resolve(visitor: Visitor, name: Name) -> dict[str, Any]:
    """The column's name for what was typed, or what may have been meant. Nothing is loaded."""
    try:
        return {"name": _column_name(visitor, name)}
    except ExplorerError as error:
        return {"problem": str(error), "meant": catalogue.nearest(name)}


def _column_name(visitor: Visitor, typed: str) -> str:
    name = typed.strip()
    return name if name in visitor.launched else visitor.spec(name).name


def start_loading(visitor: Visitor, name: Name) -> None:
    def load() -> str:
        column = _column_name(visitor, name)
        user_tokenizers.reload(visitor, column)
        description_of(visitor.spec(column))
        return column

    visitor.start("load", load, "Loading")


def delete_tokenizers(visitor: Visitor, names: list[Name]) -> None:
    with visitor.own_lock:
        user_tokenizers.delete(visitor, names)


def receive(visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, Any]:
    added, problems = user_tokenizers.add_each(visitor, uploads)
    if not added:
        raise ExplorerError(" ".join(problems))
    return {"members": [(spec.name, spec.member) for spec in added], "problems": problems}


def receive_kept(visitor: Visitor, uploads: Sequence[Upload]) -> None:
    """Restores saved tokenizers. The first upload maps each one's name to its member."""
    members, files = about(uploads, RootModel[dict[Name, Name]])
    user_tokenizers.restore_files(visitor, files, members.root)


CALLS: list[Call] = [sources, resolve, start_loading, user_tokenizers.reload, delete_tokenizers]
RECEIVERS = {
    "tokenizer": Receiver(receive, lambda: policy.current().tokenizer_bytes),
    "kept_tokenizer": Receiver(receive_kept, lambda: policy.current().tokenizer_bytes + policy.MB),
}
