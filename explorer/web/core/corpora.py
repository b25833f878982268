"""The files that a visitor gives to the Files and Train tabs, and those to hold out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.backend.routes import Receiver
from explorer.web.backend.uploads import Upload, about, gitignores_of, store
from explorer.web.backend.visitors import Corpus, CorpusDescription, Visitor

MOST_NAMED = 200


def ignored_paths(visitor: Visitor, gitignores: dict[str, str], paths: list[str]) -> dict[str, Any]:
    """The paths that these .gitignore files exclude from an upload. A folder's ends in "/"."""
    ignores = gitignores_of({path: text.encode() for path, text in gitignores.items()})
    return {"ignored": sorted(filter(ignores.ignored, paths))}


def receive(tab: str, visitor: Visitor, uploads: Sequence[Upload]) -> None:
    """Makes these files the tab's, unless later ones came first. No files mean the samples."""
    described, files = about(uploads, CorpusDescription)
    ignored: list[str] = []
    path = store(visitor, files, policy.current().upload_bytes, ignored) if files else None
    corpus = unwanted = Corpus(path=path, **dict(described))
    try:
        uploaded_files.files_in(path, ignored.append)
        corpus.ignored = [*corpus.ignored, *ignored][:MOST_NAMED]
        corpus.ignored_count += len(ignored)
        uploaded_files.require_decompressed_size(path)
        with visitor.lock:
            if corpus.number > visitor.corpora[tab].number:
                visitor.corpora[tab], unwanted = corpus, visitor.corpora[tab]
    finally:
        if unwanted.path:
            visitor.delete(unwanted.path)


CALLS = [ignored_paths]
RECEIVERS = {
    tab: Receiver(partial(receive, tab), lambda: policy.current().upload_bytes)
    for tab in ("files", "train", "held_out")
}
