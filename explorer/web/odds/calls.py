"""The page's calls that download a column's model, and that ask it for its odds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from explorer import worker
from explorer.core.tokens import Labelled
from explorer.model.causal import EXPECTED, Scores
from explorer.model.files import ModelDownload, NotDownloaded
from explorer.tools.odds import Odds, checkpoint_of, choices_of, downloaded, odds_of
from explorer.web.backend.revisions import Outdated
from explorer.web.backend.visitors import Kept, Name, Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, ColumnResult, settled
from explorer.worker import Task

# First come, first served. A visitor has one current text, so nobody can keep the others waiting:
# questions about an earlier one are dropped, and repeated ones are answered from a cache.
_queue = ThreadPoolExecutor(1)
# By column, for the inspector.
ANSWERS = Kept[dict[str, Odds]](
    lambda held: sum(30 * len(one.tokens) + 500 * len(one.read) for one in held.values())
)


def odds(visitor: Visitor, request: AtRevision, name: Name) -> dict[str, Any]:
    """A column's panel, bits per byte and surprisals. Or else the offer of a download."""

    def unless_outdated(forward_pass: Callable[[], Scores]) -> Scores:
        visitor.revision_at(request.revision)
        return forward_pass()

    [column] = settled(visitor, request, [name])
    spec, tokens = column.spec, column.tokens
    if spec is None or tokens is None:
        raise Outdated
    try:
        found = odds_of(
            spec, tokens, EXPECTED, in_turn=lambda f: _queue.submit(unless_outdated, f).result()
        )
    except NotDownloaded:
        checkpoint = str(worker.run(Task.QUERY, checkpoint_of, spec))
        size = ModelDownload(checkpoint).size
        html = render("odds/parts.offer", name=name, checkpoint=checkpoint, size=size)
        return {"html": html, "isOffer": True}
    held = (ANSWERS.get(visitor) or {}) | {name: found}
    ANSWERS.set(visitor, {one: held[one] for one in request.tokenizers if one in held})
    trained = tokens.trained if isinstance(tokens, Labelled) else None
    return {
        "html": render("odds/parts.panel", name=name, odds=found),
        "figure": render("odds/parts.bits_per_byte", odds=found, trained=trained),
        "first": found.read.start + 1,
        "ids": tokens.ids[found.read[1:]].tolist(),
        "bits": found.scores.bits.astype(float).round(2).tolist(),
    }


def expected_at(visitor: Visitor, column: ColumnResult, index: int) -> str:
    """For the inspector: what the model expected in a token's place, if it was asked."""
    found = (ANSWERS.get(visitor) or {}).get(column.name)
    if not (found and column.spec) or found.tokens is not column.tokens:
        return ""
    at = index - found.read.start - 1
    choices = choices_of(column.spec, found.scores.expected[at]) if index in found.read[1:] else []
    return render("odds/parts.expected", odds=found, index=index, at=at, choices=choices)


def download_model(visitor: Visitor, name: Name, column: Name) -> None:
    checkpoint = worker.run(Task.QUERY, checkpoint_of, visitor.spec(name))
    visitor.start(f"model {column}", lambda: downloaded(checkpoint).size, "Downloading")


CALLS = [odds, download_model]
