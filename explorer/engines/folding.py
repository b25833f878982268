"""Finds tokens in a text that was normalized first, by a library that gives no offsets.

Both are folded, so that case, accents and whitespace count for nothing: `##ve` is in "NAÏVE".
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from explorer import align
from explorer.tokens import SPACE_MARK

# How far to look for the next token, past what an unknown one stands for.
REACH = 512
DROPPED = ("Mn", "Cc", "Cf", "Zs", "Zl", "Zp")


@lru_cache(maxsize=50_000)
def folded(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).casefold().replace(SPACE_MARK, "")
    return "".join(c for c in plain if unicodedata.category(c) not in DROPPED)


def offsets(text: str, spellings: Sequence[bytes], unknown: Sequence[bool]) -> align.Spans:
    """Each token's approximate span in characters, as hints for `align.by_offsets`."""
    parts = list(map(folded, text))
    plain = "".join(parts)
    owners = [index for index, part in enumerate(parts) for _ in part]
    spans: list[tuple[int, int]] = []
    # The tokens since the last that was found. They share what lies before the next.
    waiting: list[bool] = []
    position = 0

    def settle(end: int) -> None:
        here = owners[end] if end < len(plain) else len(text)
        gap = (owners[position], owners[end - 1] + 1) if end > position else (here, here)
        taker = waiting.index(True) if True in waiting else 0
        spans.extend(
            [(gap[0], gap[0])] * taker + [gap] + [(gap[1], gap[1])] * (len(waiting) - taker - 1)
        )
        waiting.clear()

    for spelling, is_unknown in zip(spellings, unknown, strict=True):
        wanted = folded(spelling.decode(errors="ignore"))
        start = position
        if not plain.startswith(wanted, position):
            start = -1 if is_unknown else plain.find(wanted, position, position + REACH)
        if start < 0 or not wanted:
            waiting.append(is_unknown)
            continue
        if waiting:
            settle(start)
        position = start + len(wanted)
        spans.append((owners[start], owners[position - 1] + 1))
    if waiting:
        settle(len(plain))
    return align.as_columns(spans)
