"""Where text is lost, each token still lies on its own bytes, and only what was lost is dropped."""

import random
import re
import unicodedata
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

import explorer
from explorer.drawing import terminal
from tests import references
from tests.engines import subjects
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


def own_bytes(result, start, end):
    bridged = set(result.bridged.tolist())
    return bytes(result.source[at] for at in range(start, end) if at not in bridged)


WORDS = ["the", "Error", "disk", "full", ":", "=", "==", "(", "1", "[31m", "cat", "``", " ", " "]
LOST = ["\x1b", "\x04", "\x7f", "\u200b", "\xad", "\ufeff", "\n", "\t", "  ", "\xa0", "\U00040000"]
CHANGED = ["e\u0301", "É", "ï", " ½ ", "ﬁ", "Ａ", "猫", "\u1112\u1161\u11ab", "か\u3099", "🦊"]
MARKERS = ["</s>", "<mask>", "[CLS]", "[INST]", "<|im_start|>"]
UNCASED = ["bert", "gguf-wordpiece", "bpe-uncased", "like-albert"]


def lossy_texts():
    chance = random.Random(31)
    groups = [WORDS, WORDS, WORDS, LOST, LOST, CHANGED, MARKERS]
    for _ in range(300):
        yield "".join(chance.choice(chance.choice(groups)) for _ in range(chance.randint(1, 12)))


@cache
def tokenizer_named(name):
    if name == "bpe-uncased":
        stages = {"normalizer": normalizers.BertNormalizer()}
        stages["pre_tokenizer"] = pre_tokenizers.Metaspace()
        return explorer.load(subjects.trained(models.BPE(), subjects.bpe_trainer(), **stages))
    if name == "byte-level-nfkc-no-alphabet":
        return explorer.load(subjects.byte_level(False, False, normalizer=normalizers.NFKC()))
    if name == "like-albert":
        library = references.hub_tokenizer("t5")
        first = [normalizers.Replace("``", '"'), normalizers.NFKD(), normalizers.StripAccents()]
        library.normalizer = normalizers.Sequence(
            [*first, normalizers.Lowercase(), library.normalizer]
        )
        return explorer.load(library)
    return subjects.subject(name)[0]


@pytest.mark.parametrize(
    "name", [*subjects.NAMES, "bpe-uncased", "byte-level-nfkc-no-alphabet", "like-albert"]
)
def test_each_token_lies_on_the_text_that_it_spells(name):
    """As spans and gaps tile the text, it follows that only what was lost is a gap."""

    def folded(data):
        text = unicodedata.normalize("NFKD", data.decode(errors="surrogateescape"))
        if name in UNCASED:
            text = "".join(c for c in text.lower() if unicodedata.category(c) != "Mn")
        # A charsmap reads ZWSP and BOM as spaces, and ALBERT changes the quotes.
        return re.sub('[\\s`"⁄\u200b\ufeff]', "", text)

    tokenizer = tokenizer_named(name)
    for text in lossy_texts():
        result = tokenizer.tokenize(text)
        assert_tiles(result, text)
        # The tokens that share a character, as those of "½" do, are compared together.
        groups = []
        for id_, _, start, end, kind in zip(*result.columns().values(), strict=True):
            if not groups or (start < end and result.source[start] & 0xC0 != 0x80):
                groups.append([b"", b"", False])
            groups[-1][0] += own_bytes(result, start, end)
            groups[-1][1] += tokenizer.vocabulary.spellings[id_]
            groups[-1][2] |= kind == "unknown"
        for own, spelled, is_unknown in groups:
            assert is_unknown or folded(own) == folded(spelled), ascii(text)
        assert result.lossy or not result.dropped


@pytest.mark.parametrize(
    "tokenizer",
    [
        small_bpe(),
        small_bpe(pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_next")),
        small_bpe(decoder=decoders.ByteLevel()),
    ],
)
@given(st.text(KNOWN + "ï猫", max_size=12))
def test_a_bpe_with_no_unknown_token_drops_just_what_it_lacks(tokenizer, text):
    result = tokenizer.tokenize(text)
    assert_tiles(result, text)
    spans = zip(result.starts, result.ends, strict=True)
    assert [own_bytes(result, *span).decode() for span in spans] == result.columns()["piece"]
    dropped = b"".join(result.source[start:end] for start, end in result.dropped)
    assert dropped.decode() == "".join(c for c in text if c not in KNOWN)
    assert result.dropped_bytes == len(dropped)


@pytest.mark.parametrize(
    ("name", "text", "gaps", "dropped"),
    [
        ("t5", "\x1b[31mError: disk full", [(0, 1)], [(0, 1)]),
        ("xlm-roberta", "a</s>\x1b[0m ok", [(5, 6)], [(5, 6)]),
        ("smollm2", "x =\x04=(== 1", [], [(3, 4)]),
        ("bert", "ca\u200bt", [], [(2, 5)]),
        ("t5", "cafe\u0301", [], []),
        ("byte-level-nfc", "cafe\u0301", [], []),
        ("like-albert", "``a", [], []),
    ],
)
def test_only_what_was_lost_is_dropped(name, text, gaps, dropped):
    result = tokenizer_named(name).tokenize(text)
    assert (result.gaps, result.dropped, result.record()["dropped"]) == (gaps, dropped, dropped)


def test_text_that_is_dropped_inside_a_token_is_drawn_and_reported():
    result = small_bpe().tokenize("caït")
    assert (covered(result), result.gaps, result.dropped_bytes) == (["caït"], [], 2)
    assert list(terminal.lines(result, colour=False)) == ["ca⟨dropped ï⟩t"]
    assert '>ca<s title="dropped">ï</s>t</span>' in result._repr_html_()
    found = next(f for f in explorer.check(small_bpe(), "caït") if f.code == "dropped-text")
    assert "2 bytes" in found.message and "ï" in found.message


def test_gpt2_without_its_pre_tokenizer():
    library = references.hub_tokenizer("openai-community/gpt2")
    library.pre_tokenizer = None
    result = explorer.load(library).tokenize("naïve cat sat")
    assert covered(result) == ["na", "ï", "ve", "cat s", "at"]
    assert result.dropped == [(6, 7), (10, 11)]
