"""Recovers the merges that `tokenizers` needs, for a BPE that only ranks its tokens."""

from collections.abc import Mapping
from itertools import pairwise
from math import inf


def last_merges(ranks: Mapping[str, float]) -> dict[str, tuple[str, str]]:
    """For each token that merging can reach, its two halves: `low` is `lo` and `w`.

    tiktoken and SentencePiece join any two neighbours that make a token, the lowest rank first.
    Wherever a token forms, its characters merge as they would alone, so one merge is enough.
    """
    halves = {}
    for token in ranks:
        parts = list(token)
        joins = [ranks.get(left + right, inf) for left, right in pairwise(parts)]
        while len(parts) > 2 and (best := min(joins)) < inf:
            at = joins.index(best)
            parts[at] += parts.pop(at + 1)
            del joins[at]
            if at > 0:
                joins[at - 1] = ranks.get(parts[at - 1] + parts[at], inf)
            if at < len(joins):
                joins[at] = ranks.get(parts[at] + parts[at + 1], inf)
        if len(parts) == 2 and parts[0] in ranks and parts[1] in ranks:
            halves[token] = parts[0], parts[1]
    return halves
