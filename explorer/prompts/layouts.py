"""A record's layout: the record with its content taken out.

Markers and headers stay, `…` stands for text, and `⟦ ⟧` go around what is trained:

    <|im_start|>user↵…<|im_end|>↵<|im_start|>assistant↵⟦…<|im_end|>⟧↵

A million records have a handful of layouts, in which a person sees faults that no check knows.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import CODE, Flags, Kind, Tokenization, readable
from explorer.core.wording import on_one_line

TEXT, OPEN, CLOSE = (mark.encode() for mark in "…⟦⟧")
# The most texts in a round that is folded.
LONGEST_ROUND = 8
# In characters.
LONGEST_LAYOUT, LONGEST_EXCERPT, LONGEST_RUN = 400, 480, 200
# A template's own prose, such as a default system prompt.
PROSE = re.compile("(?<=↵)[^<⟦⟧…]{40,}…?")
# One marker many times over, as for the patches of an image.
MARKER_RUN = re.compile(r"(<[^<>]+>)\1{3,}")


def marker_bounds(tokens: Tokenization) -> list[int]:
    """The byte at which each special token starts, and that at which it ends, in one list."""
    at = (tokens.kind_codes == CODE[Kind.SPECIAL]).nonzero()[0]
    return list(np.stack([tokens.starts[at], tokens.ends[at]], 1).ravel().tolist())


def mask_edges(tokens: Tokenization, trained: Flags | None, bounds: Sequence[int]) -> list[int]:
    """The bytes at which training starts and stops, in turn.

    A token may span one of the `bounds` between a header and a text, as " Yes" does after "Bot: ".
    An edge beside it moves to that bound if the token is trained, or is only whitespace.
    """
    if trained is None or not len(trained):
        return []
    starts, ends, edges = tokens.starts, tokens.ends, [0] if trained[0] else []
    for before in (trained[1:] != trained[:-1]).nonzero()[0].tolist():
        edge = starts.item(before + 1)
        at = bisect_left(bounds, edge)
        if at == len(bounds) or bounds[at] != edge:
            is_rising = not len(edges) % 2
            if at and starts.item(before) < (bound := bounds[at - 1]):
                edge = bound if not is_rising or tokens.source[bound:edge].isspace() else edge
            elif at < len(bounds) and (bound := bounds[at]) < ends.item(before + 1):
                edge = bound if is_rising or tokens.source[edge:bound].isspace() else edge
        edges.append(edge)
    return edges


def outline(source: bytes, bounds: Sequence[int], edges: Sequence[int] = ()) -> bytes:
    """A layout before it is folded. `bounds` are the starts and ends of what is not content."""
    parts, marks = [], dict(zip(edges, (OPEN, CLOSE) * len(edges), strict=False))
    for start, end in pairwise(sorted({0, *bounds, *edges, len(source)})):
        if start in marks:
            parts.append(marks[start])
        is_kept = bisect_right(bounds, start) % 2
        parts.append(source[start:end] if is_kept else TEXT)
    if len(edges) % 2 and parts[-1:] != [TEXT]:  # Trained text that is cut off stays open.
        parts.append(CLOSE)
    return b"".join(parts)


@lru_cache(1024)
def folded(unfolded: bytes) -> str:
    """An outline as a layout. A round that repeats stands once: 2 turns look the same as 20."""
    kept: list[str] = []
    for between in PROSE.sub("…", on_one_line(readable(unfolded))).split("…"):
        kept.append(MARKER_RUN.sub(r"\1×n", between))
        for size in range(2, min(LONGEST_ROUND, (len(kept) - 1) // 2) + 1):
            before, join, after = kept[-2 * size - 1], kept[-size - 1], kept[-1]
            if "⟦" in after and "⟦" not in join:  # The round before was not trained.
                continue
            # The join of two rounds is the end of one and the start of the next.
            if kept[-2 * size : -size - 1] == kept[-size:-1] and len(join) <= (
                common_prefix_length(join, after) + common_prefix_length(join[::-1], before[::-1])
            ):
                del kept[-size - 1 : -1]
                break
    return _shortened("…".join(kept), LONGEST_LAYOUT) or "(empty)"


def layout_of(tokens: Tokenization, trained: Flags | None = None) -> str:
    """The layout of a record that is no chat, in which only the special tokens stay."""
    bounds = marker_bounds(tokens)
    return folded(outline(tokens.source, bounds, mask_edges(tokens, trained, bounds)))


def excerpt_of(tokens: Tokenization, trained: Flags | None = None) -> str:
    """A record's text with its mask, shortened to a few lines."""
    cuts = pairwise([0, *mask_edges(tokens, trained, ()), len(tokens.source)])
    runs = [_shortened(readable(tokens.source[start:end]), LONGEST_RUN) for start, end in cuts]
    text = "".join(f"⟦{run}⟧" if at % 2 else run for at, run in enumerate(runs))
    return on_one_line(_shortened(text, LONGEST_EXCERPT))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} ⋯ {text[-most // 2 :]}"
