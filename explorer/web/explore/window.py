"""Renders the rows on screen as HTML, leaving out the cells that the page has cached."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import chain, takewhile
from typing import Any

from pydantic import BaseModel, Field

from explorer.core.tokens import Flags, Tokenization
from explorer.drawing import markup
from explorer.drawing.layout import Cell, Rows, cells, is_filler
from explorer.tools.diff import CutDifferences
from explorer.web.backend.revisions import Revision
from explorer.web.explore.columns import ColumnResult

ROWS_ABOVE, BYTES_ABOVE = 4, 200
ROWS_BEFORE_CARET = 3
MAX_BYTES = 6000


class Viewport(BaseModel):
    differences: bool = False
    # The top row on screen, how many rows are wanted from it, and how many are fully visible.
    row: int = Field(default=0, ge=0)
    rows: int = Field(default=40, ge=1, le=120)
    in_sight: int = 1
    # A byte offset to scroll into view, and the column whose text it is in.
    reveal: int | None = None
    reveal_in: str | None = None
    # The page's cached cells, each with its number of DOM elements, and the most elements to draw.
    have: dict[str, int] = Field(default_factory=dict)
    elements: int = Field(default=2000, ge=0, le=3600)


def window(revision: Revision, columns: list[ColumnResult], request: Viewport) -> dict[str, Any]:
    shared = revision.shared_text or b""
    layouts = _layouts(revision, columns)
    longest = max(layouts, key=len)
    anchor, wanted = min(request.row, len(longest) - 1), None
    if request.reveal is not None:
        names = [column.name for column in columns]
        rows = layouts[names.index(request.reveal_in)] if request.reveal_in in names else longest
        wanted = rows.row_at(max(request.reveal, 0))
        if not anchor <= wanted < anchor + request.in_sight:
            anchor = max(wanted - min(ROWS_BEFORE_CARET, request.in_sight // 3), 0)
    first, stop = _extent(longest, anchor, request.rows)

    results = [_drawable(column, longest, first, stop) for column in columns]
    alike = _alike_bytes(revision, columns, results) if request.differences and shared else None
    by_column = [
        cells(result, rows, first, stop, alike) if result is not None else []
        for result, rows in zip(results, layouts, strict=False)
    ]
    renderer = CellRenderer(request.have)
    numbers, bounds = longest.line_numbers(first, stop), longest.bounds[first : stop + 1].tolist()

    def paint(row: int) -> dict[str, Any]:
        at, entries = row - first, []
        for column, found in zip(columns, by_column, strict=True):
            if at < len(found) and not is_filler(found[at].rows, row):
                entries.append(renderer.tokens(found[at]))
            else:  # Until a column has tokens, it shows the bare text.
                text = b"" if column.error else shared[bounds[at] : bounds[at + 1]]
                entries.append(renderer.plain(text))
        line = None if is_filler(longest, row) else numbers[at]
        return {"row": row, "line": line, "cells": entries}

    # From the anchor down, then up, for as long as the budget of elements lasts.
    below = takewhile(lambda _: renderer.elements <= 0.8 * request.elements, range(anchor, stop))
    above = takewhile(
        lambda _: renderer.elements <= request.elements, range(anchor - 1, first - 1, -1)
    )
    painted = sorted(map(paint, chain(below, above)), key=lambda row: row["row"])
    place = {"total": len(longest), "anchor": anchor, "revealed": wanted}
    return {**place, "rows": painted, "cells": renderer.fresh}


def _layouts(revision: Revision, columns: list[ColumnResult]) -> list[Rows]:
    if revision.shared_text is not None or not columns:
        return [revision.rows(revision.shared_text or b"")] * max(len(columns), 1)
    sources = [b"" if column.tokens is None else column.tokens.source for column in columns]
    if revision.sole_tokenizer and len(sources) == 2:
        return revision.paired_rows(*sources)
    return list(map(revision.rows, sources))


class CellRenderer:
    """Renders only the cells that the page lacks. An entry is (key, first byte, first token)."""

    def __init__(self, have: dict[str, int]) -> None:
        self._sizes = dict(have)
        self.fresh: dict[str, tuple[str, int]] = {}
        self.elements = 0

    def tokens(self, cell: Cell) -> tuple[str, int, int]:
        return self._key(cell.fingerprint(), lambda: markup.cell_html(cell)), cell.start, cell.low

    def plain(self, data: bytes) -> tuple[str, int, int]:
        return self._key(hash(data), lambda: markup.visible(data.decode(errors="ignore"))), 0, 0

    def _key(self, fingerprint: int, draw: Callable[[], str]) -> str:
        key = f"{fingerprint:x}"
        if key not in self._sizes:
            html = draw()
            self._sizes[key] = html.count("</")
            self.fresh[key] = html, self._sizes[key]
        self.elements += 1 + self._sizes[key]
        return key


def _extent(rows: Rows, anchor: int, wanted: int) -> tuple[int, int]:
    """The range of rows to draw around the top row. Near the text's end, more lie above it."""
    start = int(rows.bounds[anchor])
    stop = min(anchor + wanted, rows.row_at(start + MAX_BYTES) + 1)
    at_end = stop == len(rows)
    above = max(ROWS_ABOVE, wanted - (stop - anchor) if at_end else 0)
    # Not `row_at`, which passes over the fillers that start at the same byte.
    earliest = bisect_left(rows.bounds, start - (MAX_BYTES if at_end else BYTES_ABOVE))
    return max(anchor - above, earliest - 1, 0), stop


def _drawable(column: ColumnResult, rows: Rows, first: int, stop: int) -> Tokenization | None:
    if column.spec and not column.is_final and column.can_preview:
        return column.revision.previews.of(column.spec, *rows.bounds[[first, stop]].tolist())
    return column.tokens


def _alike_bytes(
    revision: Revision, columns: list[ColumnResult], results: list[Tokenization | None]
) -> Flags | None:
    present = tuple(result for result in results if result is not None)
    if len(present) < 2:
        return None
    exact = present == tuple(column.tokens for column in columns if column.tokens is not None)
    return (revision.comparison(present) if exact else CutDifferences(present)).alike
