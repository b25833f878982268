"""The page's calls that find places in the tokens: the next of a kind, findings, and syntax."""

from typing import Any, Literal

import numpy as np

from explorer import worker
from explorer.checks.text.text_checks import text_findings
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind
from explorer.engines.tokenizer import Tokenizer
from explorer.runtime import policy
from explorer.tools import syntax
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, settled
from explorer.worker import Task

# Findings that need no underline, as their tokens stand out already.
NOT_UNDERLINED = ("dropped-text", "unknown-token")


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
    """The next token or byte range of one kind. After the last one comes the first."""
    names = request.tokenizers if request.look == "difference" else [request.name]
    columns = settled(visitor, request, names)
    results = [column.prompt.tokens for column in columns if column.prompt]
    revision = visitor.revision_at(request.revision)
    if not results or (request.look == "difference" and revision.shared_text is None):
        return {}
    result, ends = results[0], None
    if request.look == "difference":
        comparison = revision.comparison(tuple(results))
        places, ends = comparison.starts, comparison.ends
    elif request.look == "lost":
        spec, size = columns[0].spec, len(result.source)
        spans = worker.run(Task.QUERY, Tokenizer.lost_spans, spec, result, size=size)
        places, ends = np.array(spans, np.int64).reshape(-1, 2).T
    elif request.look == "dropped":
        places, ends = result.dropped_spans()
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


def findings(visitor: Visitor, request: AtRevision) -> dict[str, Any]:
    """Findings about the text. One that several columns share is listed once."""
    revision = visitor.revision_at(request.revision)
    grouped: dict[tuple[object, ...], Any] = {}
    marks: dict[str, list[tuple[int, int, str]]] = {}
    unchecked: list[tuple[str, str]] = []
    names = [] if revision.shared_text is None else request.tokenizers
    for column in settled(visitor, request, names):
        name, spec, result = column.name, column.spec, column.tokens
        if revision.encodings.outdated or spec is None or result is None:
            continue
        try:
            found = worker.run(Task.QUERY, text_findings, spec, result, size=len(result.source))
        except ExplorerError as error:
            unchecked.append((name, str(error)))
            continue
        reasons = found.broken_by_reason() | found.unchecked_by_reason()
        unchecked += [(name, f"{codes}. {why}") for why, codes in reasons.items()]
        for finding in found:
            if finding.code not in NOT_UNDERLINED:
                marks.setdefault(name, []).extend((*s, finding.message) for s in finding.spans)
            line = result.source.count(b"\n", 0, finding.spans[0][0]) + 1
            key = (finding.message, finding.fix, finding.versus)
            grouped.setdefault(key, (finding, line, []))[2].append(name)
    html = render("explore/text_findings", findings=list(grouped.values()), unchecked=unchecked)
    return {"html": html, "marks": marks}


def lexers(visitor: Visitor) -> dict[str, list[str]]:
    return {"names": syntax.lexer_names()}


def straddling(visitor: Visitor, request: AtRevision, lexer: Name) -> dict[str, Any]:
    return {"indexes": straddling_indexes(visitor, request, lexer)}


def straddling_indexes(visitor: Visitor, request: AtRevision, lexer: str) -> dict[str, list[int]]:
    """For each column, the indexes of the tokens that hold parts of two lexemes."""
    source, limits = visitor.revision_at(request.revision).shared_text, policy.current()
    if source is None:
        return {}
    fix = "Measure it in the Files tab."
    policy.require_size("The text to mark", len(source), limits.lexed_bytes, fix)
    # A lexer is regular expressions, and some take for ever on some texts.
    found = worker.run(Task.LEX, syntax.lexemes_of, source, lexer, size=2 * len(source))
    return {
        column.name: syntax.straddling(found, column.prompt.tokens).tolist()
        for column in settled(visitor, request, request.tokenizers)
        if column.prompt
    }


CALLS = [seek, findings, lexers, straddling]
