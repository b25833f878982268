"""Renders a count or an audit as HTML: the summary at the top, and the table."""

from pathlib import PurePosixPath
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from explorer.corpus.reader import USUAL_FIELD
from explorer.drawing.plots import colours
from explorer.tools.audit import report
from explorer.tools.audit.report import is_error, without_repeats
from explorer.tools.count import charts, summary
from explorer.web.backend.visitors import Name
from explorer.web.core.templates import render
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
    # In a count: the treemap's tile whose files are listed, and that treemap's tokenizer.
    tile: Name = ""
    tile_of: Name = ""

    def but(self, **changes: object) -> str:
        return self.model_copy(update=changes).model_dump_json()

    def longer(self) -> str | None:
        return self.but(rows=min(5 * self.rows, MAX_ROWS)) if self.rows < MAX_ROWS else None


def answer(result: FilesResult) -> str:
    lossy = {}
    if result.summary:
        verdict = result.summary["verdict"]
        sentences, different = report.sentences(result.summary), []
    else:
        verdict = summary.verdict(result.frame, result.bad_rows)
        several = result.frame["tokenizer"].nunique() > 1 and result.frame["file"].nunique() > 1
        sentences, different = [], summary.most_different(result.frame)[:1] if several else []
        losing = result.frame[result.frame["lossy"].astype(bool)]
        lossy = losing.groupby("tokenizer")["file"].agg(list).to_dict()
    shown = {"verdict": verdict, "sentences": sentences, "different": different, "lossy": lossy}
    return render("files/verdict", result=result, field=USUAL_FIELD, **shown)


def table(result: FilesResult, view: TableView) -> str:
    if result.frame.empty:
        return ""
    return _records(result.frame, view) if result.summary else _counts(result, view)


def _records(frame: pd.DataFrame, view: TableView) -> str:
    """The table of records, as HTML. By default the longest with an error come first."""
    counts = [name for name in ("tokens", "trained", "chosen", "rejected") if name in frame]
    noun = "document" if "start" in frame else "record"
    if noun == "document":  # All of a shard is trained.
        counts = ["start", "tokens"]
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
    shown = {"rows": rows, "all_rows": len(frame), "counts": counts, "noun": noun}
    return render("files/audit_table", view=view, **shown)


def _in_tile(frame: pd.DataFrame, view: TableView) -> pd.DataFrame:
    """The rows of the files that share a tile of the treemap: a folder, or its smaller files."""
    [tiles] = charts.treemap(frame, {view.tile_of: "#000"}, view.tile_of).data
    ids, tile = set(map(PurePosixPath, tiles.ids)), PurePosixPath(view.tile)
    paths = map(PurePosixPath, frame["file"])
    nearest = pd.Series([next(filter(ids.__contains__, (p, *p.parents)), None) for p in paths])
    return frame[(nearest == (tile if tile in set(nearest) else tile.parent)).to_numpy()]


def _counts(result: FilesResult, view: TableView) -> str:
    frame = _in_tile(result.frame, view) if view.tile else result.frame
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
    inexact, lossy = frame[~frame["exact"]], frame[frame["lossy"]]
    return render(
        "files/counts",
        view=view,
        rows=shown.to_dict("records"),
        all_rows=len(rows),
        all_bytes=int(rows["bytes"].sum()),
        totals=summary.grouped(frame).set_index("tokenizer").loc[names].to_dict("index"),
        inexact=set(zip(inexact[view.by], inexact["tokenizer"], strict=True)),
        lossy=set(zip(lossy[view.by], lossy["tokenizer"], strict=True)),
        by_usual_field=set(result.by_usual_field),
        colours=colours(result.tokenizers),
    )
