"""The files that a visitor gives to the Files and Train tabs."""

from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel

from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.backend.routes import Receiver
from explorer.web.backend.uploads import Upload, about, store
from explorer.web.backend.visitors import Corpus, Name, Visitor


class Choice(BaseModel):
    """The page's description of an upload. `Corpus` says what each field is."""

    edition: Name
    words: Name
    number: int


def receive(tab: str, visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, str]:
    """Makes these files the tab's, unless later ones came first. No files mean the samples."""
    choice, files = about(uploads, Choice)
    path = store(visitor, files, policy.current().upload_bytes) if files else None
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
    return {}


RECEIVERS = {
    tab: Receiver(partial(receive, tab), lambda: policy.current().upload_bytes)
    for tab in ("files", "train")
}
