"""Encoding word by word gives the library's ids for the whole text, or is not done."""

import json
import random
from itertools import product

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split

import explorer
from explorer.engines import word_cache
from explorer.engines.huggingface import HuggingFaceEngine
from tests import references

# One of each class that the patterns tell apart, and an added token.
PARTS = [*"sé\u0301'1. \t\n\xa0\x1c", "<x>"]
TEXTS = ["".join(some) for length in range(5) for some in product(PARTS, repeat=length)]
BYTES = ByteLevel(add_prefix_space=False, use_regex=False)
GPT_2 = ByteLevel(add_prefix_space=False)


def split(pattern):
    return Split(Regex(pattern), "isolated")


def showing_its_cuts(pre_tokenizer, normalizer=None, added="<x>"):
    """A tokenizer in which each piece of each text is one token."""
    library = Tokenizer(models.WordLevel({"?": 0}, "?"))
    library.pre_tokenizer, library.normalizer = pre_tokenizer, normalizer
    pieces = {piece for text in TEXTS for piece, _ in pre_tokenizer.pre_tokenize_str(text)}
    library.model = models.WordLevel({p: n for n, p in enumerate(["?", *sorted(pieces)])}, "?")
    library.add_tokens([added])
    return library


@pytest.mark.parametrize(
    ("pre_tokenizer", "normalizer"),
    [
        (Sequence([Digits(True), GPT_2]), None),
        (Sequence([split(word_cache.LLAMA_3), BYTES]), None),
        (Sequence([split(word_cache.QWEN_2), BYTES]), normalizers.NFC()),
    ],
)
def test_the_usual_patterns_cut_every_short_text_at_its_words(pre_tokenizer, normalizer):
    library = showing_its_cuts(pre_tokenizer, normalizer, AddedToken("<x>", lstrip=True))
    assert HuggingFaceEngine(json.loads(library.to_str())).cuts_at_words
    found = [ids.tolist() for ids in word_cache.WordCache(library).encode(TEXTS)]
    assert found == [one.ids for one in library.encode_batch_fast(TEXTS)]


@pytest.mark.parametrize(
    ("pre_tokenizer", "normalizer", "added"),
    [
        (BYTES, None, "<x>"),
        (Sequence([split(r"\w+ ?|."), BYTES]), None, "<x>"),
        (Sequence([BYTES, split(word_cache.LLAMA_3)]), None, "<x>"),
        (GPT_2, normalizers.Strip(), "<x>"),
        (GPT_2, None, "s 1"),
        (GPT_2, None, AddedToken("<x>", rstrip=True)),
    ],
)
def test_any_other_pipeline_gets_whole_texts(pre_tokenizer, normalizer, added):
    library = Tokenizer(models.BPE({"s": 0}, []))
    library.pre_tokenizer, library.normalizer = pre_tokenizer, normalizer
    library.add_tokens([added])
    assert not HuggingFaceEngine(json.loads(library.to_str())).cuts_at_words


@pytest.mark.parametrize("name", ["smollm2", "transformers:smollm2"])
def test_a_batch_equals_its_texts_alone_while_the_cache_overflows(name, monkeypatch):
    monkeypatch.setattr(word_cache, "MOST_CHARACTERS", 3000)
    tokenizer, code, chance = explorer.load(name), references.real_code(50_000), random.Random(0)
    assert tokenizer.engine.cuts_at_words
    for _ in range(5):
        starts = chance.sample(range(len(code)), 20)
        texts = [f"<|im_start|>{code[at : at + 300]} 猫\x04 x<|im_end|>\n" for at in starts]
        for text, tokens in zip(texts, tokenizer.tokenize_many(texts, "parse"), strict=True):
            assert tokens.columns() == tokenizer.tokenize(text, "parse").columns()
