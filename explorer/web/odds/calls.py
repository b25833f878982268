"""The page's calls that download a column's model, and that ask it for its odds."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from explorer import worker
from explorer.core.tokens import Labelled, readable
from explorer.model.causal import EXPECTED, Likeliest, Scores
from explorer.model.files import ModelDownload, NotDownloaded
from explorer.tools.odds import Choice, Odds, checkpoint_of, choices_of, odds_of, percent
from explorer.web.backend.revisions import Outdated
from explorer.web.backend.visitors import Kept, Name, Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, ColumnResult, settled
from explorer.worker import Task

# First come, first served, and a visitor holds one place: so nobody can keep the others waiting.
_queue = ThreadPoolExecutor(1)
PLACE = Kept[Future[Scores]](lambda _: 0)
# By column, for the inspector.
ANSWERS = Kept[dict[str, Odds]](lambda held: sum(30 * len(one.tokens) for one in held.values()))


def odds(visitor: Visitor, request: AtRevision, name: Name) -> dict[str, Any]:
    """A column's panel, bits per byte and surprisals. Or else the offer of a download."""
    [column] = settled(visitor, request, [name])
    spec, tokens = column.spec, column.tokens
    if spec is None or tokens is None:
        raise Outdated
    try:
        found = odds_of(spec, tokens, EXPECTED, in_turn=partial(_in_turn, visitor, request))
    except NotDownloaded:
        checkpoint = str(worker.run(Task.QUERY, checkpoint_of, spec))
        size = ModelDownload(checkpoint).size
        html = render("odds/parts.offer", name=name, checkpoint=checkpoint, size=size)
        return {"html": html, "isOffer": True}
    held = (ANSWERS.get(visitor) or {}) | {name: found}
    ANSWERS.set(visitor, {one: held[one] for one in request.tokenizers if one in held})
    return _reply(name, found)


def _in_turn(visitor: Visitor, request: AtRevision, forward_pass: Callable[[], Scores]) -> Scores:
    def unless_outdated() -> Scores:
        visitor.revision_at(request.revision)  # A keystroke may have come while this waited.
        return forward_pass()

    with visitor.lock:
        if earlier := PLACE.get(visitor):
            earlier.cancel()
        PLACE.set(visitor, place := _queue.submit(unless_outdated))
    try:
        return place.result()
    except CancelledError:
        raise Outdated from None


def _reply(name: str, found: Odds) -> dict[str, Any]:
    tokens, healing = found.tokens, found.healing if found.healing_changes_ending else None
    trained = tokens.trained if isinstance(tokens, Labelled) else None
    panel = {"next": _rows(found.next), "healed": _rows(found.healed_next), "healing": healing}
    return {
        "html": render("odds/parts.panel", name=name, notes=found.notes, **panel),
        "bitsPerByte": found.bits_per_byte(),
        "trainedBitsPerByte": None if trained is None else found.bits_per_byte(trained),
        "totals": found.totals(),
        "first": found.read.start + 1,
        "ids": tokens.ids[found.read[1:]].tolist(),
        "bits": found.scores.bits.astype(float).round(2).tolist(),
        "sequence": (found.sequence.start, found.sequence.stop),
        "tail": (len(healing.removed), len(tokens.source) - healing.start) if healing else (0, 0),
    }


def _rows(choices: list[Choice]) -> list[dict[str, Any]]:
    rows = []
    for id_, _, spelling, probability in choices:
        row = {"id": id_, "shown": readable(spelling) or f"id {id_}", "text": None}
        with suppress(UnicodeDecodeError):  # A part of a character cannot be put into a text.
            row["text"] = spelling.decode() or None
        rows.append(row | {"probability": probability, "percent": percent(probability)})
    return rows


def expected_at(visitor: Visitor, column: ColumnResult, index: int) -> str:
    """For the inspector: what the model expected in a token's place, if it was asked."""
    found = (ANSWERS.get(visitor) or {}).get(column.name)
    if not (found and column.spec) or found.tokens is not column.tokens:
        return ""
    if index not in found.read[1:]:
        return render("odds/parts.unscored", is_first=index == found.sequence.start)
    at, scores = index - found.read.start - 1, found.scores
    choices = choices_of(column.spec, Likeliest(*(table[at] for table in scores.expected)))
    bits, rank = float(scores.bits[at]), int(scores.ranks[at])
    own = {"bits": bits, "percent": percent(2**-bits), "rank": rank}
    return render("odds/parts.expected", rows=_rows(choices), **own)


def download_model(visitor: Visitor, name: Name) -> None:
    def download() -> bool:
        checkpoint = worker.run(Task.QUERY, checkpoint_of, visitor.spec(name))
        if isinstance(checkpoint, str):
            ModelDownload(checkpoint).fetch()
        return True

    visitor.start(f"model {name}", download, "Downloading")


CALLS = [odds, download_model]
