"""The files that a visitor gives to the Files and Train tabs."""

from collections.abc import Sequence
from functools import partial

from explorer.core.errors import ExplorerError
from explorer.corpus import files
from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.backend.routes import Receiver
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Named, Visitor


def corpus(visitor: Visitor, purpose: str) -> list[files.File]:
    """The files that the visitor gave for this purpose, or else the samples."""
    return uploaded_files.files_in(visitor.corpora.get(purpose))


def receive(purpose: str, visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, str]:
    path = store(visitor, uploads, policy.current().upload_bytes)
    try:
        uploaded_files.require_unpacked_size(path)
    except ExplorerError:
        visitor.delete(path)
        raise
    with visitor.lock:
        if earlier := visitor.corpora.get(purpose):
            visitor.delete(earlier)
        visitor.corpora[purpose] = path
    return {}


def forget_files(visitor: Visitor, request: Named) -> None:
    if path := visitor.corpora.pop(request.name, None):
        visitor.delete(path)


CALLS = [forget_files]
RECEIVERS = {
    purpose: Receiver(partial(receive, purpose), lambda: policy.current().upload_bytes)
    for purpose in ("files", "train")
}
