"""A rewritten split pattern cuts every text as the original does, in tiktoken itself."""

from itertools import product

import pytest
import tiktoken

from explorer.engines.faster_patterns import faster
from explorer.loading import catalogue

# One of each class that the patterns tell apart.
CHARACTERS = "sA猫\u0301'1/. \t\r\n\xa0"
TEXTS = ["".join(some) for length in range(1, 5) for some in product(CHARACTERS, repeat=length)]
TEXTS += [text * 2 for text in TEXTS[::7]]


@pytest.fixture(scope="module")
def every_word():
    """Ranks in which each part of each text is a token, so that ids show the split."""
    words = {text[a:b] for text in TEXTS for b in range(len(text) + 1) for a in range(b)}
    return {word.encode(): rank for rank, word in enumerate(sorted(words))}


@pytest.mark.parametrize("name", catalogue.patterns())
def test_each_known_pattern_is_rewritten_and_splits_alike(name, every_word):
    pattern = catalogue.patterns()[name]
    assert faster(pattern).startswith("(?:") and "++" not in faster(pattern)
    original, rewritten = (
        tiktoken.Encoding(name, pat_str=one, mergeable_ranks=every_word, special_tokens={})
        for one in (pattern, faster(pattern))
    )
    for text in TEXTS:
        assert rewritten.encode_ordinary(text) == original.encode_ordinary(text), text


@pytest.mark.parametrize("pattern", [r"\w+|.", r"a\|\s+(?!\S)|\s+", r"(?x) a # b|\s+(?!\S)|\s+"])
def test_an_unusual_pattern_stays(pattern):
    assert faster(pattern) == pattern
