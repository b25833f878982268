"""The page's call about one token: what it is, and how it was made."""

import unicodedata
from contextlib import suppress
from typing import Any, NamedTuple

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import KINDS, Kind, label_in_words, whole_characters
from explorer.drawing.markup import LOOKS
from explorer.engines.steps import Word
from explorer.prompts.heal import heal_tokens
from explorer.tools.explain import FARTHEST, Excerpt, steps_in_chat, steps_of_token
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.core.templates import render
from explorer.web.explore.columns import AtRevision, settled
from explorer.web.odds.calls import expected_at
from explorer.web.weights import loaded
from explorer.worker import Task

MOST_BYTES_SHOWN = 64


def inspect(
    visitor: Visitor, request: AtRevision, name: Name, index: int | None = None, offset: int = 0
) -> dict[str, Any]:
    """Explains the token of a column that is at `index`, or else at byte `offset`."""
    [column] = settled(visitor, request, [name])
    result, spec = column.tokens, column.spec
    if not result or not spec:
        raise ExplorerError(f"{name} has no tokens here.")
    if index is None:
        index = int(result.ends.searchsorted(offset, "right"))
    index = min(max(index, 0), len(result) - 1)
    id_, start, end = (int(values[index]) for values in (result.ids, result.starts, result.ends))
    kind, inserted = KINDS[result.kind_codes[index]], index in result.inserted

    settings = column.document.settings
    near, steps, why_no_steps, healing = Excerpt(result, index).within(FARTHEST), None, None, None
    if settings.mode == "ids":
        why_no_steps = "This id was pasted, so no text led to it."
    elif inserted and kind == Kind.SPECIAL:
        why_no_steps = "This token was added around the text: by the post-processor, or as BOS/EOS."
    else:
        specials = settings.specials if settings.mode == "text" else "parse"
        is_chat = settings.mode == "chat"
        task, replay = (Task.CHAT, steps_in_chat) if is_chat else (Task.QUERY, steps_of_token)
        try:
            steps = worker.run(task, replay, spec, near, specials)
        except ExplorerError as error:
            why_no_steps = str(error)
        # In Fill in the middle the model continues from the cursor, and not from the end.
        if start < end == len(result.source) and settings.mode != "fim":
            # A class with no vocabulary cannot be healed, and `why_no_steps` says why.
            with suppress(ExplorerError):
                healing = worker.run(Task.QUERY, heal_tokens, spec, near.up_to_token()).summary

    data = result.source[start:end][:MOST_BYTES_SHOWN]
    whole = whole_characters(result.source, start, start + len(data))
    weights = loaded.of(visitor, spec)
    html = render(
        "inspector/inspector",
        name=name,
        index=index,
        count=len(result),
        id=id_,
        piece=result.piece_of(id_),
        size=end - start,
        hex=data.hex(" ").upper(),
        points=[(f"U+{ord(c):04X}", unicodedata.name(c, "").lower()) for c in whole],
        kind=kind,
        looks=LOOKS,
        inserted=inserted,
        label=label_in_words(result, index),
        remark=result.remarks.get(index),
        steps=steps,
        tree=steps and merge_tree(steps.word),
        why_no_steps=why_no_steps,
        healing=healing,
        expected=expected_at(visitor, column, index),
        weights=weights if weights and id_ in weights.ids else None,
        tokenizer=spec.name,
    )
    return {"index": index, "start": start, "end": end, "html": html}


class Node(NamedTuple):
    """A node of a word's merge tree, which has its symbols on top and its tokens at the bottom."""

    piece: str
    # It covers symbols `start` to `end`. A symbol has depth 0 and step 0.
    start: int
    end: int
    depth: int
    step: int
    rank: int | None
    # The step at which it is merged into another, and that one's depth. None for a token.
    until: int | None = None
    reaches: int | None = None


def merge_tree(word: Word) -> list[Node]:
    nodes = {(n, n + 1): Node(piece, n, n + 1, 0, 0, None) for n, piece in enumerate(word.symbols)}
    for step, (start, middle, end, rank, piece) in enumerate(word.merges, 1):
        halves = [(start, middle), (middle, end)]
        depth = 1 + max(nodes[half].depth for half in halves)
        nodes[start, end] = Node(piece, start, end, depth, step, rank)
        for half in halves:
            nodes[half] = nodes[half]._replace(until=step, reaches=depth)
    return list(nodes.values())


CALLS = [inspect]
