"""Counts the records of each layout, and chooses the layouts that a report shows."""

from collections import Counter
from collections.abc import Iterator

from explorer.core.frames import Frame
from explorer.tools.audit.report import Place, Summary

COMMONEST, RAREST = 4, 3
# Masks at random would give each of a million records a layout of its own.
MOST_LAYOUTS = 10_000
OTHERS = f"(any layout after the first {MOST_LAYOUTS:,})"


class LayoutTally:
    def __init__(self) -> None:
        self._records = Counter[str]()
        self._first: dict[str, tuple[Place, str]] = {}

    def add(self, layout: str, place: Place, excerpt: str = "", records: int = 1) -> None:
        """Counts records. `place` and `excerpt` are kept of the first with that layout."""
        if layout not in self._first:
            layout = layout if len(self._first) < MOST_LAYOUTS else OTHERS
            self._first.setdefault(layout, (place, excerpt))
        self._records[layout] += records

    def _rows(self) -> Iterator[tuple[str, int, Place]]:
        for layout, records in self._records.most_common():
            yield layout, records, self._first[layout][0]

    def frame(self) -> Frame:
        """`frame.layouts`: all of them, commonest first."""
        rows = [(layout, records, str(place)) for layout, records, place in self._rows()]
        return Frame(rows, columns=["layout", "records", "example"])

    def summary(self) -> Summary:
        """The commonest layouts and then the rarest, and a record of the commonest of all."""
        rows = [
            {"layout": layout, "records": records, "example": place.as_dict()}
            for layout, records, place in self._rows()
        ]
        hidden = rows[COMMONEST:-RAREST]
        del rows[COMMONEST:-RAREST]
        if hidden:
            rows[COMMONEST - 1]["layouts_left_out_after"] = len(hidden)
        excerpt = self._first[str(rows[0]["layout"])][1] if rows else ""
        return {"layouts": rows, "layout_count": len(self._records), "excerpt": excerpt}
