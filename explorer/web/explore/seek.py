"""The page's call that jumps to the next special token, lost text, difference or the like."""

from typing import Any, Literal

import numpy as np

from explorer import worker
from explorer.core.tokens import Kind
from explorer.tools.losses import lost_spans
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.explore.columns import AtRevision, settled
from explorer.worker import Task


class Seek(AtRevision):
    name: Name
    look: Kind | Literal["inserted", "dropped", "lost", "difference"]
    # The byte to start from, and whether a place that starts at that very byte is the next one.
    offset: int = 0
    inclusive: bool = False
    # The chosen token, if it is in this column. Tokens of no width share their offset.
    index: int | None = None
    backward: bool = False


def seek(visitor: Visitor, request: Seek) -> dict[str, int]:
    """The next such place, wrapping around: a token's index, or a range of bytes."""
    names = request.tokenizers if request.look == "difference" else [request.name]
    columns = settled(visitor, request, names)
    results = [column.prompt.tokens for column in columns if column.prompt]
    revision = visitor.revision_at(request.revision)
    if not results or (request.look == "difference" and revision.shared_text is None):
        return {}
    result, ends = results[0], None
    if request.look == "difference":
        comparison = revision.comparison(results)
        places, ends = comparison.starts, comparison.ends
    elif request.look == "lost":
        spans = worker.run(Task.QUERY, lost_spans, columns[0].spec, result, size=len(result.source))
        places, ends = np.array(spans, np.int64).reshape(-1, 2).T
    elif request.look == "dropped":
        places, ends = result.gap_spans()
    else:
        places = result.of_kind(request.look) if isinstance(request.look, Kind) else result.inserted
    if not len(places):
        return {}
    side: Any = "left" if request.backward or request.inclusive else "right"
    if ends is None and request.index is not None:
        before = np.searchsorted(places, request.index, side)
    else:
        starts = result.starts[places] if ends is None else places
        before = np.searchsorted(starts, request.offset, side)
    at = int(before - request.backward) % len(places)
    place = {"number": at + 1, "of": len(places)}
    if ends is None:
        return place | {"index": int(places[at])}
    return place | {"start": int(places[at]), "end": int(ends[at])}
