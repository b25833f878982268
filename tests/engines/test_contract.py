"""What holds for every engine and any text."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

import explorer
from tests import references
from tests.engines.subjects import LOSSLESS, NAMES, TRACEABLE, subject

TEXTS = [*references.random_texts(250), references.real_code(3000)]
BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>|<b:[0-9A-F]{2}>")
ADDED = {
    **dict.fromkeys(["byte-level-nfc", "byte-level-prefix-space"], ("[INST]",)),
    **dict.fromkeys(["byte-level-no-alphabet", "gguf-bpe"], ("[INST]",)),
    "sentencepiece-bpe-nfkc": ("<mask>",),
    "transformers": ("<|im_start|>",),
}
every_engine = pytest.mark.parametrize("name", NAMES)


def assert_tiles(result, text):
    spans = list(zip(result.starts.tolist(), result.ends.tolist(), strict=True))
    assert spans == sorted(spans), text
    position = 0
    for start, end in sorted(spans + result.gaps):
        assert position == start <= end, text
        position = end
    assert position == len(text.encode()), text


@cache
def results(name):
    return [(text, subject(name)[0].tokenize(text)) for text in TEXTS]


@every_engine
def test_ids_are_the_librarys_and_spans_tile(name):
    tokenizer, encode = subject(name)
    for text, result in results(name):
        assert result.ids.tolist() == encode(text) == tokenizer.encode(text), text
        assert_tiles(result, text)
        assert_tiles(wrapped := tokenizer.tokenize(text, "parse", bos_eos=True), text)
        assert wrapped.ids.tolist() == tokenizer.encode(text, "parse", bos_eos=True), text


@every_engine
def test_a_span_holds_its_tokens_bytes_unless_the_result_says_text_was_lost(name):
    spellings = subject(name)[0].vocabulary.spellings
    for text, result in results(name):
        if not (result.rewritten or result.kind_counts["unknown"]):
            for id_, _, start, end, _ in zip(*result.columns().values(), strict=True):
                spelling = spellings[id_]
                assert result.source[start:end] in (spelling, spelling.removeprefix(b" ")), text


@every_engine
def test_each_token_is_of_the_kind_that_its_piece_and_bytes_make_it(name):
    tokenizer, _ = subject(name)
    facts = tokenizer.facts
    for text, result in results(name):
        for id_, piece, start, end, kind in zip(*result.columns().values(), strict=True):
            data = result.source[start:end]
            if id_ == facts.unknown_id:
                assert kind == "unknown" or (kind, data) == ("special", piece.encode()), text
            elif piece in facts.specials:
                assert kind == "special", text
            elif piece in ADDED.get(name, ()):
                assert kind == "added", text
            elif facts.bytes_as != "alphabet" and BYTE_PIECE.fullmatch(piece):
                assert kind == "byte", text
            elif data:
                whole = data.decode(errors="ignore").encode() == data
                assert kind == ("text" if whole else "partial"), text


@pytest.mark.parametrize("name", TRACEABLE)
def test_replaying_the_steps_gives_the_librarys_ids(name):
    tokenizer, _ = subject(name)
    for text, result in results(name):
        explanation = explorer.explain(tokenizer, text)
        assert explanation.unknowable is None, text
        assert [id_ for word in explanation.words for id_ in word.ids] == result.ids.tolist()
        for word in explanation.words:
            assert all(split.score <= word.splits[0].score + 1e-3 for split in word.splits), text


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_tokenizers_decode_to_the_text(name):
    tokenizer, _ = subject(name)
    for text, result in results(name):
        assert tokenizer.decode(result.ids) == text
        assert not result.lossy


@pytest.mark.parametrize("name", references.REPOS)
def test_switches_and_decoding_match_tokenizers(name):
    tokenizer, library = subject(name)[0], references.library(name)
    for text in TEXTS[:60]:
        ids = library.encode(text).ids
        if library.post_processor:
            assert tokenizer.tokenize(text, bos_eos=True).ids.tolist() == ids
        for skip in (False, True):
            assert tokenizer.decode(ids, skip) == library.decode(ids, skip_special_tokens=skip)
    library.encode_special_tokens = True
    try:
        expected = list(map(references.encoder_of(library), TEXTS[:60]))
    finally:
        library.encode_special_tokens = False
    assert [tokenizer.tokenize(text, "text").ids.tolist() for text in TEXTS[:60]] == expected


def test_a_long_text_that_sentencepiece_gets_in_parts():
    for text in ("".join(TEXTS).replace("▁", "") * 3, references.real_code(200_000), "\n" * 30_000):
        assert explorer.load("mistral-v3").tokenize(text).ids.tolist() == references.ids(
            "mistral-v3", text
        )


def test_sentencepiece_controls_match_only_when_asked():
    tokenizer, library = explorer.load("mistral-v3"), references.library("mistral-v3")
    assert tokenizer.tokenize("[INST]hi").ids.tolist() == library.encode("[INST]hi")
    result = tokenizer.tokenize("[INST]hi", "parse", bos_eos=True)
    assert result.ids.tolist() == [1, 3, *library.encode("hi"), 2]
    assert tokenizer.decode(result.ids) == "<s>[INST]hi</s>"
    assert tokenizer.decode(result.ids, skip_special=True) == "hi"


@pytest.mark.parametrize("name", ["mistral-v3", "bpe-fallback-prepend", "symbol-bpe-word"])
def test_a_byte_token_spans_its_one_byte(name):
    for before in ("a", "▁"):
        frame = subject(name)[0].tokenize(before + "𝔘").to_frame().tail(4)
        assert list(frame["kind"]) == ["byte"] * 4
        assert list(frame["end"] - frame["start"]) == [1] * 4


def test_skipped_text_is_found_where_the_pattern_skipped_it():
    assert subject("ranks-that-skip")[0].tokenize("12 123").gaps == [(0, 3)]


def test_a_dropped_byte_does_not_shift_later_spans():
    result = explorer.load("smollm2").tokenize("a\x04bc def")
    assert result.gaps == [(1, 2)]
    assert result.lossy


def test_changed_case_is_a_loss_though_nothing_is_dropped():
    result = explorer.load("bert").tokenize("Hello")
    assert (result.gaps, result.lossy) == ([], True)
    assert not explorer.load("t5").tokenize("A plain sentence.").lossy


def test_added_tokens_are_their_own_kind():
    frame = subject("byte-level-nfc")[0].tokenize("[INST] <mask> a").to_frame()
    assert list(frame["kind"]) == ["added", "special", "text"]


@every_engine
def test_a_lone_surrogate_is_replaced_once(name):
    tokenizer, encode = subject(name)
    assert tokenizer.tokenize("a\ud800b").ids.tolist() == encode("a\ufffdb")


def test_a_result_pickles_without_its_vocabulary():
    result = explorer.load("o200k_base").tokenize("Hi you")
    data = pickle.dumps(result)
    assert len(data) < 2000
    assert pickle.loads(data).to_frame().equals(result.to_frame())
    assert list(result.to_frame()) == ["id", "piece", "start", "end", "kind"]
    assert isinstance(result.ids, np.ndarray)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda t: t.tokenize(" " * 1_000_000 + "x"), "million spaces"),
        (lambda t: t.tokenize(b"bytes"), "Decode it"),
        (lambda t: t.tokenize("a", specials="yes"), '"parse", "text" or None'),
        (lambda t: t.decode([10**9]), "no token with id 1000000000"),
        (lambda t: t.decode([-1]), "no token with id -1"),
        (lambda t: t.decode("12"), "whole numbers"),
    ],
)
def test_bad_arguments_are_explained(call, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        call(explorer.load("o200k_base"))


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda tok: tok.encode(["a", "b"]), "The text is list. Give one str"),
        (lambda tok: tok.encode(b"a"), "The text is bytes. Decode it"),
        (lambda tok: tok.encode("a", True), "specials is True"),
        (lambda tok: tok.tokenize("a", bos_eos="no"), "bos_eos is 'no'"),
        (lambda tok: tok.decode(b"ab"), "ids is a text"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, said):
    with pytest.raises(explorer.ExplorerError, match=said):
        call(explorer.load("gpt2"))


def test_threads_that_share_a_tokenizer_give_the_same_ids():
    tokenizer = explorer.load("gpt2")
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(tokenizer.encode, TEXTS[:20]))
    assert found == [references.ids("gpt2", text) for text in TEXTS[:20]]
