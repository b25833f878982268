"""The shape of a word's merges, for drawing as a tree: symbols on top, tokens at the bottom."""

from typing import NamedTuple

from explorer.engines.steps import Word


class Node(NamedTuple):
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
