"""What the page needs to know about a tokenizer that may live in another process."""

import hashlib
from itertools import islice
from typing import NamedTuple

from explorer.backends.engine import Facts
from explorer.backends.tokenizer import Tokenizer
from explorer.errors import ExplorerError


class Profile(NamedTuple):
    facts: Facts
    # Equal for two versions of one vocabulary, even if their ids are shifted.
    family: str | None
    adds_bos_eos: bool


def profile(tokenizer: Tokenizer) -> Profile:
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
    return Profile(tokenizer.facts, family, adds)
