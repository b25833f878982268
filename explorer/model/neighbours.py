"""A token's nearest neighbours: those whose rows in the input embedding point the same way."""

from typing import NamedTuple

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind
from explorer.core.wording import quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import Weights, squared_norms, unit
from explorer.runtime import progress


class Neighbour(NamedTuple):
    id: int
    similarity: float


def id_of_token(tokenizer: Tokenizer, token: str | int) -> int:
    """The id of a token that is given by its text, its piece or its id."""
    if not isinstance(token, str):
        if isinstance(token, int | np.integer) and tokenizer.has(int(token)):
            return int(token)
        raise ExplorerError(f"{tokenizer.name} has no token {token!r}. Give a token's text or id.")
    tokens = tokenizer.tokenize(token, "parse")
    if len(tokens) == 1 and not tokens.kind_counts.get(Kind.UNKNOWN):
        return int(tokens.ids[0])
    # No text gives `##ing` alone, and SentencePiece puts another space before " king".
    for entry in tokenizer.vocabulary.entries() if tokenizer.vocabulary else ():
        if token == entry.piece or tokens.source == entry.spelling:
            return entry.id
    raise ExplorerError(
        f"{quoted(token)} is not one token of {tokenizer.name}, which gives it the ids "
        f"{tokens.ids[:8].tolist()}. Give one token's text or id."
    )


@np.errstate(all="ignore")  # Rows of zeros or NaN are nobody's neighbours.
def nearest(weights: Weights, id_: int, count: int) -> list[Neighbour]:
    """A token's nearest other tokens by cosine similarity, the nearest first."""
    matrix = weights.matrices[0]
    direction = unit(matrix.take(np.array([id_]))[0]) if id_ < matrix.rows else np.array(np.nan)
    if not np.isfinite(direction).all():
        raise ExplorerError(f"Token {id_} has no neighbours: {weights.reason(id_)}.")
    similarities = np.empty(matrix.rows, np.float32)
    for rows, block in matrix.blocks():
        progress.checkpoint()
        similarities[rows] = block @ direction / np.sqrt(squared_norms(block))
    ids = weights.ids[(weights.ids < matrix.rows) & (weights.ids != id_)]
    ids = ids[np.isfinite(similarities[ids])]
    best = ids[np.argsort(-similarities[ids], kind="stable")[:count]]
    return [Neighbour(int(other), min(float(similarities[other]), 1)) for other in best]
