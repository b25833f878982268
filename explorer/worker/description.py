"""A picklable summary of a tokenizer, which a worker can send to the server."""

import hashlib
from itertools import islice
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.engines.engine import Facts
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Vocabulary


class Description(NamedTuple):
    facts: Facts
    # Equal for two versions of one vocabulary, even if their ids are shifted.
    family: str | None
    adds_bos_eos: bool
    # Only if asked for, as it is large. A user's own class has none.
    vocabulary: Vocabulary | None


def describe(tokenizer: Tokenizer, with_vocabulary: bool = False) -> Description:
    family = None
    if vocabulary := tokenizer.vocabulary:
        ordinary = (id_ for id_ in sorted(vocabulary.spellings) if id_ not in vocabulary.kinds)
        first = [vocabulary.spellings[id_] for id_ in islice(ordinary, 320)]
        # The first 256 are often the same bytes in any vocabulary.
        family = hashlib.sha256(b"\0".join(first[256:] or first)).hexdigest()
    try:
        # This also builds the encoder, so that the first keystroke does not wait for it.
        adds = len(tokenizer.tokenize("a", bos_eos=True)) > len(tokenizer.tokenize("a"))
    except ExplorerError:
        adds = any(tokenizer.wrapping())
    return Description(tokenizer.facts, family, adds, vocabulary if with_vocabulary else None)
