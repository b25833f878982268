"""The page's calls about the last count or audit."""

from base64 import b64encode
from typing import Any, Literal

from pydantic import Field

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.labels import Labelled
from explorer.tools.audit.data_set import kept_rows
from explorer.tools.count import summary
from explorer.web.backend import uploaded_files
from explorer.web.backend.visitors import Name, Named, Selection, Visitor
from explorer.web.explore.columns import AtRevision, settled
from explorer.web.files import views
from explorer.web.files.results import RESULT
from explorer.worker import Task


class Download(Selection):
    what: Literal["csv", "json"]


class Listing(Selection):
    view: views.TableView


class RecordPlace(Named):
    row: int
    sequence: int = Field(default=0, ge=0)


class OpenedRecord(AtRevision):
    name: Name


def file(visitor: Visitor, request: Named) -> dict[str, Any]:
    result = RESULT.require(visitor)
    corpus = result.reader.is_corpus(uploaded_files.named(result.source, request.name))
    task = Task.READ_DATA_SET if corpus else Task.QUERY
    text = worker.run(task, uploaded_files.text_of, result.source, request.name, result.reader)
    return {"text": text, "corpus": corpus}


def listing(visitor: Visitor, request: Listing) -> dict[str, str]:
    return {"html": views.table(RESULT.require(visitor), request.view)}


def counts(visitor: Visitor, request: Download) -> dict[str, str]:
    result = RESULT.require(visitor)
    frame, name = result.frame, f"{'audit' if result.summary else 'counts'}.{request.what}"
    if request.what == "json":
        return {"name": name, "text": summary.as_json(frame)}
    if result.summary:
        frame = frame.assign(problems=frame["problems"].map(" ".join))
    return {"name": name, "text": summary.as_csv(frame)}


def record(visitor: Visitor, request: RecordPlace) -> dict[str, Any]:
    result = RESULT.require(visitor)
    summary, place = result.summary or {}, (request.name, request.row, request.sequence)
    text = worker.run(
        Task.READ_DATA_SET,
        uploaded_files.record_of,
        result.source,
        *place,
        summary.get("no_template"),
    )
    return {"text": text, "limit": summary.get("max_length"), "model": result.tokenizers[0]}


def first_fault(visitor: Visitor, request: OpenedRecord) -> dict[str, int]:
    """The byte of an opened record at which it is cut, or else that of its worst finding."""
    prompt = settled(visitor, request, [request.name])[0].prompt
    if prompt is None:
        return {}
    tokens = prompt.tokens
    if isinstance(tokens, Labelled) and tokens.limit and tokens.limit < len(tokens):
        return {"offset": tokens.starts.item(tokens.limit)}
    return next(({"offset": one.spans[0][0]} for one in prompt.findings if one.spans), {})


def start_keeping(visitor: Visitor, request: Selection) -> None:
    """Starts the job whose result is a file of the records that have no error."""
    result = RESULT.require(visitor)
    rows = kept_rows(result.frame, result.summary) if result.summary else {}
    if not any(rows.values()):
        raise ExplorerError("No record is free of errors. Correct them, and audit again.")

    def download() -> dict[str, str]:
        name, data = worker.run(Task.READ_DATA_SET, uploaded_files.kept_file, result.source, rows)
        newer = visitor.jobs.get("count")
        if RESULT.get(visitor) is not result or (newer and not newer.done):
            raise ExplorerError("The files or settings have changed. Download from the new audit.")
        return {"name": name, "data": b64encode(data).decode()}

    visitor.start("keep", download, "Copying the records…")


CALLS = [file, listing, counts, record, first_fault, start_keeping]
