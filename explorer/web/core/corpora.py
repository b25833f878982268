"""The files that a visitor gives to the Files and Train tabs, and those to hold out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel

from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.backend.routes import Receiver
from explorer.web.backend.uploads import Upload, about, gitignores_of, store
from explorer.web.backend.visitors import Corpus, Name, Visitor

MOST_NAMED = 200


class Choice(BaseModel):
    """The page's description of an upload. `Corpus` says what each field is."""

    edition: Name
    words: Name
    number: int
    ignored: list[Name] = []
    ignored_count: int = 0


def ignored_paths(visitor: Visitor, gitignores: dict[str, str], paths: list[str]) -> dict[str, Any]:
    """The paths that these .gitignore files exclude from an upload. A folder's ends in "/"."""
    ignores = gitignores_of({path: text.encode() for path, text in gitignores.items()})
    return {"ignored": sorted(filter(ignores.ignored, paths))}


def receive(tab: str, visitor: Visitor, uploads: Sequence[Upload]) -> None:
    """Makes these files the tab's, unless later ones came first. No files mean the samples."""
    choice, files = about(uploads, Choice)
    in_zips: list[str] = []
    path = store(visitor, files, policy.current().upload_bytes, in_zips) if files else None
    choice.ignored += in_zips[:MOST_NAMED]
    choice.ignored_count += len(in_zips)
    unwanted = Corpus(path, **dict(choice))
    try:
        if path:
            uploaded_files.require_decompressed_size(path)
        with visitor.lock:
            if choice.number > visitor.corpora[tab].number:
                visitor.corpora[tab], unwanted = unwanted, visitor.corpora[tab]
    finally:
        if unwanted.path:
            visitor.delete(unwanted.path)


CALLS = [ignored_paths]
RECEIVERS = {
    tab: Receiver(partial(receive, tab), lambda: policy.current().upload_bytes)
    for tab in ("files", "train", "held_out")
}
