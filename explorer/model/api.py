"""`explorer.embeddings` and `explorer.neighbours`: what a model's weights show, as DataFrames."""

import warnings

import pandas as pd

from explorer.core.arguments import whole_number
from explorer.core.frames import Frame
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import load
from explorer.loading.tokenizer_like import TokenizerLike
from explorer.model.judge import NO_GROUP, Weights
from explorer.model.neighbours import id_of_token, nearest
from explorer.model.reading import weights_of
from explorer.runtime import progress


def embeddings(tok: TokenizerLike) -> pd.DataFrame:
    """A row for each token: its distance from the model's untrained group, and its state.

    For a Hub model this downloads the embedding.
    """
    tokenizer = load(tok)
    weights = _weights(tokenizer)
    if weights.group is None:
        warnings.warn(NO_GROUP, stacklevel=2)
    ids = weights.ids
    pieces = list(map(tokenizer.engine.piece, ids.tolist()))
    states = weights.states[ids]
    return Frame({"id": ids, "piece": pieces, "distance": weights.distances[ids], "state": states})


def neighbours(tok: TokenizerLike, token: str | int, n: int = 10) -> pd.DataFrame:
    """The `n` tokens whose embeddings are most like that of a token, given by its text or id.

    For a Hub model this downloads the embedding.
    """
    n, tokenizer = whole_number("n", n), load(tok)
    id_ = id_of_token(tokenizer, token)
    found = nearest(_weights(tokenizer), id_, n)
    rows = [(other, tokenizer.engine.piece(other), similarity) for other, similarity in found]
    return Frame(rows, columns=["id", "piece", "similarity"])


def _weights(tokenizer: Tokenizer) -> Weights:
    with progress.progress_bar(True):
        return weights_of(tokenizer, download=True)
