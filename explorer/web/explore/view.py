"""The two calls that keep the viewer drawn: `view` for the rows on screen, `settle` for totals."""

from typing import Any

from pydantic import BaseModel, Field

from explorer.core.errors import ExplorerError
from explorer.loading.build import is_loaded
from explorer.prompts.prompt import Settings
from explorer.runtime import policy
from explorer.tools.document import Document
from explorer.web.backend.previews import Change
from explorer.web.backend.revisions import LARGE, Outdated, Revision, is_traffic_heavy, note_edit
from explorer.web.backend.visitors import Name, Selection, Visitor
from explorer.web.explore.columns import AtRevision, columns_of
from explorer.web.explore.headers import divergence_of, header, id_differences
from explorer.web.explore.window import Viewport, window

# How long `view` waits for a column that has no preview, and `settle` for any column to finish.
VIEW_WAIT_SECONDS, SETTLE_WAIT_SECONDS = 0.15, 0.5


class Edit(BaseModel):
    """Replaces bytes `start` to `end` of revision `base`. With no base, it is the whole text."""

    base: int | None = None
    start: int = Field(default=0, ge=0)
    end: int = Field(default=0, ge=0)
    text: str = ""


class TextSide(BaseModel):
    """One side of Two texts. Both are sent concatenated, and `size` is this one's bytes."""

    name: Name
    tokenizer: Name
    size: int = Field(ge=0)
    settings: Settings


class ViewRequest(AtRevision, Viewport):
    edit: Edit | None = None
    settings: Settings = Settings()
    sides: tuple[TextSide, TextSide] | None = None


def view(visitor: Visitor, request: ViewRequest) -> dict[str, Any]:
    with visitor.lock:
        if request.edit:
            visitor.revision = _edited(visitor, request, request.edit)
        revision = visitor.revision_at(request.revision)
    columns = columns_of(visitor, revision, request.tokenizers, VIEW_WAIT_SECONDS)
    heads = [header(column) for column in columns]
    reply = {"columns": heads, "pause": _pause(revision), **window(revision, columns, request)}
    results = [column.tokens for column in columns if column.tokens is not None]
    if len(results) < 2 or not all(column.is_final for column in columns):
        return reply
    if revision.sole_tokenizer and len(results) == 2:
        reply["divergence"] = divergence_of(columns)
    elif request.differences and revision.shared_text is not None:
        comparison = revision.comparison(tuple(results))
        reply["agreement"], reply["differences"] = comparison.agreement, len(comparison.starts)
        versions = id_differences(columns)
        for head in heads:
            head["versus"] = versions.get(head["name"])
    return reply


def settle(visitor: Visitor, request: AtRevision) -> None:
    """Encodes the whole text. Returns when any column finishes; the page then calls `view`."""
    revision = visitor.revision_at(request.revision)
    columns_of(visitor, revision, request.tokenizers, SETTLE_WAIT_SECONDS, settle=True)


def is_quick(visitor: Visitor, request: Selection) -> bool:
    """Whether this is a `view` with nothing to wait for, which need not be handed to a thread."""
    revision = visitor.revision
    if not isinstance(request, ViewRequest) or revision is None:
        return False
    size = len(revision.document.source) + len(request.edit.text if request.edit else "")
    plain = (
        revision.shared_text is not None and request.settings.mode == "text" and not request.sides
    )
    return size < LARGE and plain and all(_is_loaded_here(visitor, n) for n in request.tokenizers)


def _is_loaded_here(visitor: Visitor, name: str) -> bool:
    try:
        spec = visitor.spec(name)
    except ExplorerError:
        return True
    if not (spec.source == "catalogue" and is_loaded(spec.unedited)):
        return False
    description = visitor.loading(spec).value
    return description is not None and description.facts.local


def _edited(visitor: Visitor, request: ViewRequest, edit: Edit) -> Revision:
    earlier = visitor.revision
    if earlier and earlier.number > request.revision:
        raise Outdated  # A later edit overtook this one.
    base = b"" if edit.base is None else visitor.revision_at(edit.base).document.source
    added = edit.text.encode()
    source = base[: edit.start] + added + base[edit.end :]
    limit = policy.current().text_bytes
    policy.require_size("The text", len(source), limit, "Count it in the Files tab.")
    note_edit()
    change = None if edit.base is None else Change(edit.start, edit.end, len(added))
    document = Document(source, request.settings)
    if request.sides is None:
        return Revision(request.revision, document, {}, earlier, change)
    first, second = request.sides
    documents = {
        first.name: Document(source[: first.size], first.settings),
        second.name: Document(source[first.size :], second.settings),
    }
    return Revision(request.revision, document, documents, earlier, change, first.tokenizer)


def _pause(revision: Revision) -> float:
    """How long typing must stop, in seconds, before the whole text is encoded."""
    if is_traffic_heavy():
        return 0.7
    return 0.3 if len(revision.document.source) > 50_000 else 0.08


CALLS = [view, settle]
