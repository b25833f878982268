"""The page's calls about the last count or audit."""

from typing import Any, Literal

from explorer import worker
from explorer.tools.count import summary
from explorer.web.backend import uploaded_files
from explorer.web.backend.visitors import Named, Selection, Visitor
from explorer.web.files import audit, views
from explorer.web.files.results import RESULT
from explorer.worker import Task


class Download(Selection):
    what: Literal["csv", "json"]


class Listing(Selection):
    view: views.TableView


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


CALLS = [file, listing, counts, *audit.CALLS]
