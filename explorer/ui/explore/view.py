"""The two calls that keep the viewer drawn: `view` for the rows on screen, `settle` for totals."""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, takewhile
from typing import Any

from pydantic import BaseModel, Field

from explorer import policy
from explorer.analysis.diff import Comparison
from explorer.drawing import markup
from explorer.drawing.layout import Cell, Rows, cells
from explorer.errors import ExplorerError
from explorer.loading.build import is_loaded
from explorer.tokens import Flags, Tokenization
from explorer.ui.explore.columns import Column, columns_of, header, id_differences
from explorer.ui.explore.edition import LARGE, Edition, Settings
from explorer.ui.explore.preview import Change
from explorer.ui.visitors import Selection, Visitor

# Seconds that a keystroke waits for a column with no preview, and that `settle` waits for news.
BRIEF, LONG = 0.15, 0.5
ROWS_ABOVE = 4
ROWS_BEFORE_CARET = 3
MOST_BYTES = 6000
# Drawing is brief and holds the GIL. Threads that take turns at it finish sooner than a scrum.
_drawing = threading.Lock()


class Edit(BaseModel):
    """Replaces bytes `start` to `end` of revision `base`. With no base, it is the whole text."""

    base: int | None = None
    start: int = Field(default=0, ge=0)
    end: int = Field(default=0, ge=0)
    text: str = ""


class AtRevision(Selection):
    revision: int


class View(AtRevision):
    edit: Edit | None = None
    settings: Settings = Settings()
    differences: bool = False
    # The top row on screen, how many rows are wanted from it, and how many are fully in sight.
    row: int = Field(default=0, ge=0)
    rows: int = Field(default=40, ge=1, le=120)
    in_sight: int = 1
    # A byte offset to bring into sight, and in whose text.
    reveal: int | None = None
    reveal_in: str | None = None
    # The cells that the page has already, each with its number of elements, and its budget.
    have: dict[str, int] = Field(default_factory=dict)
    elements: int = Field(default=2000, ge=0, le=3600)


class Outdated(Exception):
    """The server does not hold the revision that the page is talking about."""


def edition_at(visitor: Visitor, revision: int | None) -> Edition:
    edition = visitor.edition
    if edition is None or edition.revision != revision:
        raise Outdated
    return edition


def view(visitor: Visitor, request: View) -> dict[str, Any]:
    with visitor.lock:
        if edit := request.edit:
            base = b"" if edit.base is None else edition_at(visitor, edit.base).source
            added = edit.text.encode()
            source = base[: edit.start] + added + base[edit.end :]
            limit = policy.current().text_bytes
            policy.require_size("The text", len(source), limit, "Count it in the Files tab.")
            change = None if edit.base is None else Change(edit.start, edit.end, len(added))
            visitor.edition = Edition(
                request.revision, source, request.settings, visitor.edition, change
            )
        edition = edition_at(visitor, request.revision)
    columns = columns_of(visitor, edition, request.tokenizers, BRIEF)
    heads = [header(column, edition) for column in columns]
    with _drawing:
        reply = {"columns": heads, "pause": edition.pause(), **_window(edition, columns, request)}
    results = [column.result for column in columns if column.result is not None]
    settled = all(head["state"] not in ("pending", "loading") for head in heads)
    if request.differences and edition.settings.mode == "text" and settled and len(results) > 1:
        comparison = edition.comparison(results)
        reply["agreement"], reply["differences"] = comparison.agreement, len(comparison.starts)
        versions = id_differences(columns, edition)
        for head in heads:
            head["versus"] = versions.get(head["name"])
    return reply


def is_quick(visitor: Visitor, request: View) -> bool:
    """Whether `view` has nothing to wait for, and so need not be handed to a thread."""
    edition = visitor.edition
    if (
        edition is None
        or len(edition.source) + len(request.edit.text if request.edit else "") > LARGE
    ):
        return False
    loads = list(visitor.loads.items())
    ready = {
        s.name
        for s, t in loads
        if s.source == "catalogue" and is_loaded(s) and t.value and t.value.facts.local
    }
    return (
        ready >= set(request.tokenizers)
        and edition.settings.mode == request.settings.mode == "text"
    )


def settle(visitor: Visitor, request: AtRevision) -> dict[str, Any]:
    """Encodes the whole text. It returns when a column has news, and the page then calls `view`."""
    columns_of(visitor, edition_at(visitor, request.revision), request.tokenizers, LONG, True)
    return {}


def _window(edition: Edition, columns: list[Column], request: View) -> dict[str, Any]:
    shared = edition.source if edition.settings.mode == "text" else b""
    # In the other modes each column has a text of its own.
    sources = [shared or (c.result.source if c.result is not None else b"") for c in columns]
    layouts = [edition.rows(source) for source in sources] or [edition.rows(shared)]
    longest = max(layouts, key=len)
    anchor, wanted = min(request.row, len(longest) - 1), None
    if request.reveal is not None:
        names = request.tokenizers
        rows = layouts[names.index(request.reveal_in)] if request.reveal_in in names else longest
        wanted = rows.row_at(max(request.reveal, 0))
        if not anchor <= wanted < anchor + request.in_sight:
            anchor = max(wanted - min(ROWS_BEFORE_CARET, request.in_sight // 3), 0)
    first, stop = _extent(longest, anchor, request.rows)

    results = [_drawable(column, edition, longest, first, stop) for column in columns]
    alike = _alike(edition, columns, results) if request.differences and shared else None
    by_column = [
        cells(result, rows, first, stop, alike) if result is not None else []
        for result, rows in zip(results, layouts, strict=False)
    ]
    painter = Painter(request.have)
    numbers, bounds = longest.line_numbers(first, stop), longest.bounds[first : stop + 1].tolist()

    def paint(row: int) -> dict[str, Any]:
        at, entries = row - first, []
        for column, found in zip(columns, by_column, strict=True):
            if at < len(found):
                entries.append(painter.tokens(found[at]))
            else:  # Until a column has tokens, it shows the bare text.
                entries.append(
                    painter.plain(b"" if column.error else shared[bounds[at] : bounds[at + 1]])
                )
        return {"row": row, "line": numbers[at], "cells": entries}

    # From the anchor down, then up, for as long as the budget of elements lasts.
    below = takewhile(lambda _: painter.elements <= 0.8 * request.elements, range(anchor, stop))
    above = takewhile(
        lambda _: painter.elements <= request.elements, range(anchor - 1, first - 1, -1)
    )
    painted = sorted(map(paint, chain(below, above)), key=lambda row: row["row"])
    place = {"total": len(longest), "anchor": anchor, "revealed": wanted}
    return {**place, "rows": painted, "cells": painter.fresh}


class Painter:
    """Draws only the cells that the page lacks. An entry is (key, first byte, first token)."""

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
    """The rows to consider. Near the end of the text, more are needed above the anchor."""
    start = int(rows.bounds[anchor])
    stop = min(anchor + wanted, rows.row_at(start + MOST_BYTES) + 1)
    at_end = stop == len(rows)
    above = max(ROWS_ABOVE, (wanted - (stop - anchor)) * at_end)
    return max(
        anchor - above, rows.row_at(max(start - MOST_BYTES // (1 if at_end else 6), 0))
    ), stop


def _drawable(
    column: Column, edition: Edition, rows: Rows, first: int, stop: int
) -> Tokenization | None:
    spec, profile = column.spec, column.profile
    waiting = column.result is None and not column.error
    if waiting and spec and profile and edition.can_preview(spec, profile):
        with suppress(ExplorerError):  # The full encoding will say what is wrong.
            return edition.preview(spec, int(rows.bounds[first]), int(rows.bounds[stop]))
    return column.result


def _alike(
    edition: Edition, columns: list[Column], results: list[Tokenization | None]
) -> Flags | None:
    present = [result for result in results if result is not None]
    if len(present) < 2:
        return None
    exact = present == [column.result for column in columns if column.result is not None]
    return (edition.comparison(present) if exact else Comparison(present)).alike
