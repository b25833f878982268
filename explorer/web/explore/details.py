"""The page's calls about a fully encoded text: jump to a token, list findings, export."""

import json
from typing import Any, Literal

import numpy as np
import pandas as pd

from explorer import policy, worker
from explorer.analysis.diff import Comparison
from explorer.counting.summary import as_csv
from explorer.doctor.text_checks import text_findings
from explorer.drawing import markup
from explorer.errors import ExplorerError
from explorer.server.visitors import Name, Visitor
from explorer.tokens import Kind, Tokenization
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, ColumnResult, settled
from explorer.worker import Task

# Findings that need no underline, as their tokens stand out already.
NOT_UNDERLINED = ("dropped-text", "unknown-token")


class Seek(AtRevision):
    name: Name
    look: Kind | Literal["inserted", "dropped", "difference"]
    # The token index to start from, or the byte offset for a gap or a difference.
    after: int
    backward: bool = False


class Export(AtRevision):
    format: Literal["html", "csv", "json", "ids"]
    classes: str = ""


def _tokens_by_name(columns: list[ColumnResult]) -> dict[str, Tokenization]:
    return {column.name: column.prompt.tokens for column in columns if column.prompt}


def seek(visitor: Visitor, request: Seek) -> dict[str, int]:
    """The next token of a kind (its index), or gap or difference (its bytes), wrapping around."""
    names = request.tokenizers if request.look == "difference" else [request.name]
    results = _tokens_by_name(settled(visitor, request, names))
    revision = visitor.revision_at(request.revision)
    if not results or (request.look == "difference" and revision.shared_text is None):
        return {}
    result, ends = next(iter(results.values())), None
    if request.look == "difference":
        comparison = revision.comparison(list(results.values()))
        places, ends = comparison.starts, comparison.ends
    elif request.look == "dropped":
        places, ends = result.gap_spans()
    else:
        places = result.of_kind(request.look) if isinstance(request.look, Kind) else result.inserted
    if not len(places):
        return {}
    before = np.searchsorted(places, request.after, "left" if request.backward else "right")
    at = int(before - request.backward) % len(places)
    place = {"number": at + 1, "of": len(places)}
    if ends is None:
        return place | {"index": int(places[at])}
    return place | {"start": int(places[at]), "end": int(ends[at])}


def findings(visitor: Visitor, request: AtRevision) -> dict[str, Any]:
    """Findings about the text. One that several columns share is listed once."""
    revision = visitor.revision_at(request.revision)
    grouped: dict[tuple[object, ...], Any] = {}
    marks: dict[str, list[tuple[int, int, str]]] = {}
    names = [] if revision.shared_text is None else request.tokenizers
    for column in settled(visitor, request, names):
        name, spec, result = column.name, column.spec, column.tokens
        if revision.encodings.outdated or spec is None or result is None:
            continue
        try:
            found = worker.run(Task.QUERY, text_findings, spec, result, size=len(result.source))
        except ExplorerError:
            continue  # Its column says what is wrong.
        for finding in found:
            if finding.code not in NOT_UNDERLINED:
                marks.setdefault(name, []).extend((*s, finding.message) for s in finding.spans)
            line = result.source.count(b"\n", 0, finding.spans[0][0]) + 1
            key = (finding.message, finding.fix, finding.versus)
            grouped.setdefault(key, (finding, line, []))[2].append(name)
    return {
        "html": render("explore/text_findings", findings=list(grouped.values())),
        "marks": marks,
    }


def export(visitor: Visitor, request: Export) -> dict[str, str]:
    results = _tokens_by_name(settled(visitor, request, request.tokenizers))
    if not results:
        raise ExplorerError("There are no tokens to export. Choose a tokenizer that works.")
    if request.format == "ids":
        return {"text": "\n".join(str(result.ids.tolist()) for result in results.values())}
    limit = policy.current().export_tokens * (1 if request.format == "html" else 20)
    if sum(map(len, results.values())) > limit:
        raise ExplorerError(f"This export holds at most {limit:,} tokens. Use a part of the text.")
    if request.format == "json":
        records = [{"tokenizer": name, **result.record()} for name, result in results.items()]
        return {"text": json.dumps(records)}
    if request.format == "csv":
        frames = {name: _with_bytes(result) for name, result in results.items()}
        return {"text": as_csv(pd.concat(frames, names=["tokenizer", "index"]).reset_index())}
    faded = "differences" in request.classes and len({r.source for r in results.values()}) == 1
    alike = Comparison(list(results.values())).alike if faded and len(results) > 1 else None
    grid = markup.grid_html(results, 2 * limit, alike)
    return {
        "text": render(
            "explore/export", grid=grid, css=markup.stylesheet(), classes=request.classes
        )
    }


def _with_bytes(result: Tokenization) -> pd.DataFrame:
    """The tokens with their bytes in hex, since a CSV escapes a piece such as `=`."""
    spans = zip(result.starts.tolist(), result.ends.tolist(), strict=True)
    return result.to_frame().assign(bytes_hex=[result.source[a:b].hex() for a, b in spans])


CALLS = [seek, findings, export]
