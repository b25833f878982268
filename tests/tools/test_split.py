import random

import pytest

import explorer
from explorer.tools.split import pieces
from tests import references
from tests.engines.subjects import NAMES, subject

TEXTS = [
    *references.random_texts(25),
    references.real_code(1500),
    "🦊" * 40,
    "a\ud83e\udd8a b\ud800",
]
PARAGRAPH = "The tide turns at noon.\nBoats wait by the wall, and gulls wait on them.\n\n"


def test_a_text_over_the_pages_limit_is_read_in_blocks(cli, monkeypatch):
    monkeypatch.setattr("explorer.tools.split.BLOCK", 97)
    text = (PARAGRAPH + "猫🦊") * 30
    found = list(pieces(explorer.load("gpt2"), text, 50))
    assert "".join(piece.text for piece in found) == text
    assert all(25 <= piece.tokens <= 50 for piece in found[:-1])
    flags = ("-t", "gpt2", "--max-tokens", "2", "--first")
    assert cli("split", *flags, stdin=b"one two " * 700_000)[:2] == (0, "one two")


class Shouting:
    """Decodes to other text than it encoded, so its spans are no guide."""

    def encode(self, text):
        return [ord(letter) for letter in text[::2]]

    def decode(self, ids):
        return "!" * len(ids)


@pytest.mark.parametrize("name", [*NAMES, Shouting])
def test_pieces_fit_and_cover_the_text(name):
    tok, chance = explorer.load(name) if name is Shouting else subject(name)[0], random.Random(1)
    for text in TEXTS:
        limit = chance.choice([20, 33, 200])
        overlap = chance.choice([0, 0, 5, limit - 3 if len(text) < 100 else 9])
        done = 0
        for piece in pieces(tok, text, limit, overlap):
            assert piece.start <= done < piece.end and piece.text == text[piece.start : piece.end]
            assert piece.tokens == len(tok.tokenize(piece.text)) <= limit
            assert len(tok.tokenize(text[piece.start : done])) <= overlap
            assert overlap or piece.start == done
            done = piece.end
        assert done == len(text)


@pytest.mark.parametrize("name", ["gpt2", "mistral-v3", "bert", Shouting])
def test_little_of_the_budget_is_wasted(name):
    tok = explorer.load(name)
    for text in (references.real_code(20_000), PARAGRAPH * 100, "字" * 3000):
        found = list(pieces(tok, text, 100))[:-1]
        assert sum(piece.tokens for piece in found) >= 80 * len(found)


@pytest.mark.parametrize(
    ("text", "limit", "first"),
    [
        (PARAGRAPH * 9, 70, PARAGRAPH * 3),
        (PARAGRAPH.replace("\n", "\r\n") * 9, 80, PARAGRAPH.replace("\n", "\r\n") * 3),
        ("one two three\n" * 9, 18, "one two three\n" * 4),
        ("a lot of antidisestablishmentarianism", 5, "a lot of"),
        ("e\u0301" * 9, 7, "e\u0301" * 2),
        ("short", 9, "short"),
    ],
)
def test_a_piece_ends_with_a_paragraph_a_line_a_word_or_a_character(text, limit, first):
    assert explorer.split("gpt2", text, limit)[0] == first


@pytest.mark.parametrize(
    ("name", "added"), [("bert", 2), ("t5", 1), ("mistral-v3", 2), ("smollm2", 0), ("gpt2", 0)]
)
def test_room_is_left_for_what_the_tokenizer_adds(name, added):
    tok = explorer.load(name)
    found = explorer.split(tok, "the " * 1200, 512, overlap=8)
    assert max(len(tok.encode(text)) for text in found) == 512 - added


@pytest.mark.parametrize("arguments", [("a", 2), ("a", 5, 3)])
def test_a_limit_that_the_added_tokens_use_up_names_them(arguments):
    with pytest.raises(explorer.ExplorerError, match="bert adds 2 special tokens to each piece"):
        explorer.split("bert", *arguments)


def test_an_overlap_starts_at_a_word():
    found = explorer.split("gpt2", "one two three four five six seven", 4, overlap=2)
    assert found == ["one two three four", " three four five six", " five six seven"]
    assert explorer.split("gpt2", "", 4) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("a 🦊", 2), "2 tokens cannot hold “🦊”, which gpt2 spells with 3"),
        (("a", 0), "max_tokens is 0"),
        (("a", "5"), "max_tokens is '5'"),
        (("a", 5, -1), "overlap is -1"),
        (("a", 5, 5), "leaves no room"),
        (([1], 5), "list"),
    ],
)
def test_what_cannot_be_split(arguments, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        explorer.split("gpt2", *arguments)
