"""A user's own class, in the shapes that people write."""

import numpy as np
import pytest

import explorer
from tests import references
from tests.engines.test_contract import assert_tiles

TEXTS = references.random_texts(150)


class Wrapper:
    def __init__(self, errors="replace", result=list):
        self.library, self.errors, self.result = references.library("gpt2"), errors, result

    def encode(self, text):
        return self.result(self.library.encode(text, allowed_special="all"))

    def decode(self, ids):
        return self.library.decode(ids, errors=self.errors)


class Llamaish:
    def encode(self, text, *, bos, eos):
        return [1] * bos + references.ids("mistral-v3", text) + [2] * eos

    def decode(self, ids):
        return references.library("mistral-v3").decode(ids)


@pytest.mark.parametrize("errors", ["replace", "ignore", "strict"])
def test_spans_from_decoding_agree_with_the_real_ones(errors):
    custom, real = explorer.load(Wrapper(errors)), explorer.load("gpt2")
    for text in TEXTS:
        result, truth = custom.tokenize(text), real.tokenize(text)
        assert result.ids.tolist() == truth.ids.tolist()
        assert_tiles(result, text)
        assert result.unaligned_from is None, text
        if errors != "ignore":  # Such a decoder hides that a token ends in half a character.
            assert set(result.ends.tolist()) <= set(truth.ends.tolist()), text
            assert result.to_frame()["kind"].tolist() == truth.to_frame()["kind"].tolist(), text


@pytest.mark.parametrize(
    "shape", [tuple, np.array, lambda ids: np.array([ids]), lambda ids: {"input_ids": ids}]
)
def test_ids_may_come_in_any_container(shape):
    assert explorer.load(Wrapper(result=shape)).tokenize("Hello world").ids.tolist() == [15496, 995]


def test_tokens_of_one_character_share_its_span():
    frame = explorer.load(Wrapper).tokenize("ok 🦊").to_frame()
    assert list(frame["kind"]) == ["text", "partial", "partial", "partial"]
    assert list(frame["end"]) == [2, 7, 7, 7]


def test_bos_and_eos_follow_the_switch_and_a_stripped_space_is_kept():
    tokenizer = explorer.load(Llamaish)
    assert tokenizer.tokenize("Hi you").ends.tolist() == [2, 6]
    frame = tokenizer.tokenize("Hi you", bos_eos=True).to_frame()
    assert list(frame["kind"]) == ["special", "text", "text", "special"]
    assert list(frame["end"]) == [0, 2, 6, 6]
    for text in TEXTS:
        result = tokenizer.tokenize(text, bos_eos=True)
        assert_tiles(result, text)
        assert result.unaligned_from is None or "▁" in text, text


def test_a_decoder_that_skips_specials_is_asked_not_to():
    class Skipping(Wrapper):
        def decode(self, ids, skip_special_tokens=True):
            return super().decode([n for n in ids if not (skip_special_tokens and n == 50256)])

    tokenizer = explorer.load(Skipping)
    assert tokenizer.tokenize("a<|endoftext|>").to_frame()["kind"].tolist() == ["text", "special"]
    assert tokenizer.decode([64, 50256], skip_special=True) == "a"


def test_where_decoding_stops_matching_the_rest_is_one_span():
    class Lowering(Wrapper):
        def encode(self, text):
            return super().encode(text.lower())

    result = explorer.load(Lowering).tokenize("one two Three four")
    assert (result.unaligned_from, result.ends.tolist()) == (7, [3, 7, 18, 18])
    assert result.lossy
    assert explorer.explain(Lowering, "one").unknowable


def test_a_failure_names_the_users_line():
    class Broken(Wrapper):
        def encode(self, text):
            return {}[text]

    with pytest.raises(explorer.ExplorerError, match=r"KeyError: 'a' \(.*test_custom.py, line \d+"):
        explorer.load(Broken).tokenize("a")
    with pytest.raises(explorer.ExplorerError, match="returned str, not ids"):
        explorer.load(Wrapper(result=str)).tokenize("a")


@pytest.mark.parametrize("name", ["vocab_size", "eos_id", "special_tokens"])
def test_a_failing_attribute_is_reported(name):
    broken = type("Broken", (Wrapper,), {name: property(lambda self: self.misspelt)})
    with pytest.raises(explorer.ExplorerError, match=f"{name} failed: AttributeError.*misspelt"):
        explorer.load(broken)
