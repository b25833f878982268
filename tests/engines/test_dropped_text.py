"""A BPE with no unknown token leaves out what it cannot spell, and may merge across the hole."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import explorer
from tests import references
from tests.engines.test_contract import assert_tiles

KNOWN, MERGES = "acsté ", [("c", "a"), ("ca", "t"), ("a", "t"), (" ", "s"), ("é", "é")]


def small_bpe(**stages):
    pieces = [*KNOWN, *map("".join, MERGES)]
    library = Tokenizer(models.BPE({piece: id_ for id_, piece in enumerate(pieces)}, MERGES))
    for stage, value in stages.items():
        setattr(library, stage, value)
    return explorer.load(library)


def covered(result):
    return [result.source[a:b].decode() for a, b in zip(result.starts, result.ends, strict=True)]


@pytest.mark.parametrize(
    "tokenizer",
    [
        small_bpe(),
        small_bpe(pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_next")),
        small_bpe(decoder=decoders.ByteLevel()),
    ],
)
@given(st.text(KNOWN + "ï猫", max_size=12))
def test_dropped_text_is_in_a_gap_and_each_token_is_on_its_own_text(tokenizer, text):
    result = tokenizer.tokenize(text)
    assert_tiles(result, text)
    pieces = result.columns()["piece"]
    assert all(part and part in p for part, p in zip(covered(result), pieces, strict=True))
    if covered(result) == pieces:
        assert result.dropped_bytes == len(text.encode()) - len("".join(pieces).encode())


def test_a_token_that_bridges_dropped_text_keeps_its_longest_part():
    result = small_bpe().tokenize("caït")
    assert (covered(result), result.gaps, result.lossy) == (["ca"], [(2, 5)], True)
    as_bytes = small_bpe(pre_tokenizer=pre_tokenizers.ByteLevel(False, use_regex=False))
    assert covered(as_bytes.tokenize("c\x04at")) == ["at"]


def test_gpt2_without_its_pre_tokenizer():
    library = references.hub_tokenizer("openai-community/gpt2")
    library.pre_tokenizer = None
    result = explorer.load(library).tokenize("naïve cat sat")
    assert covered(result) == ["na", "ï", "ve", "cat", "at"]
    assert result.starts[-1] == len("naïve cat s".encode())
