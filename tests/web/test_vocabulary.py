"""Searching, paging and comparing vocabularies."""

from dataclasses import replace

import pytest
import tokenizers

import explorer
from explorer.loading.spec import remote_spec
from explorer.tools import vocabulary_search
from explorer.web.vocabulary.tab import ONLY_OTHER, ONLY_THIS, SHARED, SearchForm, find


def rows(name, **query):
    return vocabulary_search.search(explorer.load(name), vocabulary_search.Query(**query)).rows


def pieces(name="gpt2", **query):
    return [row.entry.piece for row in rows(name, **query)]


def test_searching():
    assert pieces(needle="goldmagikarp") == ["GoldMagikarp", " SolidGoldMagikarp"]
    assert pieces(needle="king")[:7] == ["king", " King", " king", "King", " KING", "KING", "aking"]
    assert pieces(needle="^ hel+o$", by="pattern") == [" hello"]
    assert pieces(needle="0-1", by="id") == ["!", '"']
    assert pieces(kind="special") == ["<|endoftext|>"]
    assert set("аеио") <= set(pieces(script="Cyrillic", shortest=2, longest=2))
    assert len(pieces(longest_first=True)[0].encode()) == 128
    with pytest.raises(explorer.ExplorerError, match="not a regular expression"):
        pieces(needle="(", by="pattern")


@pytest.mark.parametrize("needle", ["Ġ", "Ã", "ã", "xf0", "NUL", " the"])
def test_a_search_for_text_finds_what_tokens_mean(needle):
    library = tokenizers.Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    texts = library.decode_batch([[id_] for id_ in range(49152)], skip_special_tokens=False)
    meant = [id_ for id_, text in enumerate(texts) if needle.lower() in text.lower()]
    assert explorer.vocabulary("smollm2", needle).id.tolist() == meant
    found = vocabulary_search.search(explorer.load("smollm2"), vocabulary_search.Query(needle))
    assert found.matches == len(meant)
    assert {row.entry.id for row in found.rows} <= set(meant)


def test_a_search_by_piece_finds_the_stored_spelling():
    assert pieces("bert", needle="##ing") == ["##ing"]
    assert pieces(needle="ĠSolidGold", by="piece") == [" SolidGoldMagikarp"]
    assert "##s" in pieces("bert", needle="##", by="piece")
    assert "▁the" in pieces("mistral-v3", needle="▁the", by="piece")
    assert "<0x0A>" in pieces("mistral-v3", needle="<0x", by="piece")
    assert pieces("mistral-v3", needle="^ the$", by="pattern") == ["▁the"]
    assert "\n\n" in pieces(needle="↵↵")


@pytest.mark.parametrize(
    ("name", "piece", "text"),
    [
        ("bert", "##ing", None),
        ("bert", "ing", "ing"),
        ("mistral-v3", "▁the", "the"),
        ("mistral-v3", "ing", None),
        ("mistral-v3", "<0x41>", None),
        ("gpt2", " the", " the"),
        ("gpt2", "\\xf0", None),
    ],
)
def test_a_token_opens_as_text_only_if_that_text_gives_it(name, piece, text):
    id_ = explorer.load(name).vocabulary.id_of(piece)
    [row] = rows(name, needle=str(id_), by="id")
    assert row.text == text


def test_a_new_search_starts_on_page_one():
    third = SearchForm("gpt2", "e", page=3)
    assert third.after(replace(third, page=2)).page == 3
    assert third.after(replace(third, needle="")).page == 1
    assert find(third, remote_spec).results.page == 2
    assert "Page 503 of 503" in find(SearchForm("gpt2", page=9999), remote_spec).html()


@pytest.mark.parametrize("names", [("bert", "gpt2"), ("mistral-v3", "bert")])
def test_a_comparison_has_one_figure_that_adds_up(names):
    form = SearchForm(names[0], other=names[1])
    shared, this, other = (
        find(replace(form, part=part), remote_spec) for part in (SHARED, ONLY_THIS, ONLY_OTHER)
    )
    only = [(found.name, found.results.matches) for found in (this, other)]
    assert shared.overlap == (shared.results.matches, only)
    for name, alone in only:
        assert shared.results.matches + alone == explorer.load(name).vocab_size


def test_vocabularies_are_compared_by_bytes():
    gpt2 = vocabulary_search.keys(explorer.load("openai-community/gpt2"))
    assert pieces("p50k_base", other=gpt2, shared=False) == [" " * n for n in range(2, 26)]
    # gpt2 has ` lowest` and no `lowest`, and has `ically` and no ` ically`.
    assert pieces("bert", needle="^(lowest|ically)$", by="pattern", other=gpt2) == [
        "lowest",
        "##ically",
    ]
