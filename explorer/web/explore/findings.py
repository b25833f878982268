"""The page's call for the findings about its text, which findings.js draws."""

from typing import Any

from explorer import worker
from explorer.checks.text.text_checks import text_findings
from explorer.core.errors import ExplorerError
from explorer.web.backend.visitors import Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, settled
from explorer.worker import Task

# Findings that need no underline, as their tokens stand out already.
NOT_UNDERLINED = ("dropped-text", "unknown-token")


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
        unchecked += [(name, f"{codes}. {why}") for why, codes in found.broken_by_reason().items()]
        for finding in found:
            if finding.code not in NOT_UNDERLINED:
                marks.setdefault(name, []).extend((*s, finding.message) for s in finding.spans)
            line = result.source.count(b"\n", 0, finding.spans[0][0]) + 1
            key = (finding.message, finding.fix, finding.versus)
            grouped.setdefault(key, (finding, line, []))[2].append(name)
    html = render("explore/text_findings", findings=list(grouped.values()), unchecked=unchecked)
    return {"html": html, "marks": marks}
