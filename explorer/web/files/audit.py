"""The audit's part of the Files tab: its table of records, and the calls that it makes."""

from base64 import b64encode
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import Field

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.labels import Labelled
from explorer.tools.audit.data_set import kept_rows
from explorer.tools.audit.report import is_error, without_repeats
from explorer.web.backend import uploaded_files
from explorer.web.backend.visitors import Name, Named, Selection, Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, settled
from explorer.web.files.results import RESULT
from explorer.worker import Task

if TYPE_CHECKING:
    from explorer.web.files.views import TableView


class RecordPlace(Named):
    row: int
    sequence: int = Field(default=0, ge=0)


class OpenedRecord(AtRevision):
    name: Name


def table(frame: pd.DataFrame, view: "TableView") -> str:
    """The table of records, as HTML. By default the longest with an error come first."""
    counts = [name for name in ("tokens", "trained", "chosen", "rejected") if name in frame]
    if only := view.only:
        frame = frame[
            [only in codes and only in without_repeats(codes) for codes in frame["problems"]]
        ]
    if view.sort in counts:
        keys = frame[[view.sort]]
    elif view.sort == "row":
        keys = frame.index.to_frame(name="place")
    else:
        view = view.model_copy(update={"sort": "problems"})
        severity = [1 + any(map(is_error, codes)) if codes else 0 for codes in frame["problems"]]
        keys = pd.DataFrame({"severity": severity, "tokens": frame["tokens"]}, index=frame.index)
    order = keys.sort_values(list(keys.columns), ascending=view.ascending, kind="stable").index
    rows = frame.loc[order[: view.rows]].to_dict("records")
    for row in rows:
        row["problems"] = {code: is_error(code) for code in without_repeats(row["problems"])}
    return render("files/audit_table", view=view, rows=rows, all_rows=len(frame), counts=counts)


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


CALLS = [record, first_fault, start_keeping]
