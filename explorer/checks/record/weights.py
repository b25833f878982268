"""The check of a record's tokens against the weights in its model's folder."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from explorer.checks.record.check import Fault, check
from explorer.core.errors import ExplorerError
from explorer.engines.tokenizer import Tokenizer
from explorer.model.checkpoint import NoWeights
from explorer.model.judge import Evidence, Weights
from explorer.model.reading import weights_of
from explorer.model.wording import TRAIN_THE_ROWS, with_evidence
from explorer.prompts.engine_cache import cached_on_engine
from explorer.prompts.subjects import Subject

# An audit has millions of records, so the folder is looked at again only this often.
LOOK_AGAIN_SECONDS = 5


@check(
    "error",
    "It has a token that the model seems never to have learned, by its weights.",
    TRAIN_THE_ROWS,
)
def untrained_token(subject: Subject) -> Iterator[Fault]:
    """No token within the limit looks untrained in the weights of a local folder."""
    tokenizer, tokens = subject.tokenizer, subject.tokens
    if not isinstance(tokenizer.facts.checkpoint, Path):
        return
    weights = _weights_or_why_not(tokenizer, time.monotonic() // LOOK_AGAIN_SECONDS)
    if isinstance(weights, str):
        raise ExplorerError(weights)
    if weights is None:
        return
    ids = tokens.ids[: subject.limit]
    # An id that is out of range has a check of its own.
    is_known = (ids >= 0) & (ids < len(weights.evidence))
    places = np.flatnonzero(is_known & (weights.evidence.take(ids, mode="clip") <= Evidence.GROUP))
    if len(places):
        message = f"It has {with_evidence(tokenizer, weights, np.unique(ids[places]))}"
        yield Fault(message, span=(int(tokens.starts[places[0]]), int(tokens.ends[places[0]])))


@cached_on_engine
def _weights_or_why_not(tokenizer: Tokenizer, period: float) -> Weights | str | None:
    try:
        return weights_of(tokenizer)
    except NoWeights:
        return None
    except ExplorerError as error:
        return str(error)


CHECKS = [untrained_token]
