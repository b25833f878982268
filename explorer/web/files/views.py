"""Renders a count or an audit as HTML: the summary at the top, and the table."""

from typing import Literal

from pydantic import BaseModel, Field

from explorer.corpus.reader import USUAL_FIELD
from explorer.drawing.plots import colours
from explorer.tools.audit import report
from explorer.tools.count import summary
from explorer.web.core.templates import render
from explorer.web.files import audit
from explorer.web.files.results import FilesResult

FIRST_ROWS = 20
MAX_ROWS = 2000


class TableView(BaseModel):
    """The table's grouping, sorting and filter. Each button carries the view that it opens."""

    by: Literal["file", "language"] = "file"
    # A column's key. If empty, the largest differences or gravest problems come first.
    sort: str = Field(default="", max_length=20)
    ascending: bool = False
    rows: int = Field(default=FIRST_ROWS, ge=1, le=MAX_ROWS)
    # In an audit: the problem whose records are listed.
    only: str = Field(default="", max_length=100)

    def but(self, **changes: object) -> str:
        return self.model_copy(update=changes).model_dump_json()

    def longer(self) -> str | None:
        return self.but(rows=min(5 * self.rows, MAX_ROWS)) if self.rows < MAX_ROWS else None


def answer(result: FilesResult) -> str:
    if result.summary:
        verdict = result.summary["verdict"]
        sentences, different = report.sentences(result.summary), []
    else:
        verdict = summary.verdict(result.frame, result.bad_rows)
        several = result.frame["tokenizer"].nunique() > 1 and result.frame["file"].nunique() > 1
        sentences, different = [], summary.most_different(result.frame)[:1] if several else []
    return render(
        "files/verdict", result=result, verdict=verdict, sentences=sentences, different=different
    ) + render("files/by_field", names=result.by_usual_field, field=USUAL_FIELD)


def table(result: FilesResult, view: TableView) -> str:
    if result.frame.empty:
        return ""
    return audit.table(result.frame, view) if result.summary else _counts(result, view)


def _counts(result: FilesResult, view: TableView) -> str:
    frame = result.frame
    tokens = summary.by_file(frame, view.by)
    names = list(tokens.columns)
    # A tokenizer's key is its index, since its name could be that of another column.
    rows = tokens.set_axis([str(place) for place in range(len(names))], axis=1).astype("Int64")
    rows["name"] = rows.index
    rows["bytes"] = frame.drop_duplicates("file").groupby(view.by)["bytes"].sum()
    rows["spread"] = (tokens.max(axis=1) - tokens.min(axis=1)).astype(int)
    if view.sort not in rows:
        view = view.model_copy(update={"sort": "spread" if len(names) > 1 else "0"})
    shown = rows.sort_values(view.sort, ascending=view.ascending, kind="stable")[: view.rows]
    inexact = frame[~frame["exact"]]
    return render(
        "files/counts",
        view=view,
        rows=shown.to_dict("records"),
        all_rows=len(rows),
        all_bytes=int(rows["bytes"].sum()),
        totals=summary.grouped(frame).set_index("tokenizer").loc[names].to_dict("index"),
        inexact=set(zip(inexact[view.by], inexact["tokenizer"], strict=True)),
        by_usual_field=set(result.by_usual_field),
        colours=colours(result.tokenizers),
    )
