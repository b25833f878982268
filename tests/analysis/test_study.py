"""The diff, a token's story, the vocabulary browser, training and the lessons."""

import pytest

import explorer
from explorer.analysis import browse
from explorer.analysis.explain import story
from explorer.web.inspector.merge_tree import merge_tree
from explorer.web.learn import lessons
from tests import references
from tests.engines.subjects import subject


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "mistral-v3", "bert", "t5", "symbol-bpe-word"])
def test_every_token_has_a_story_that_ends_in_it(name):
    tokenizer = subject(name)[0]
    result = tokenizer.tokenize(references.real_code(500) + "=" * 70 + " 🦊 end")
    for id_, _, start, end, _ in zip(*result.columns().values(), strict=True):
        told = story(tokenizer, result.source, (start, end), id_, None)
        assert told.word.ids[told.place] == id_
        if told.word.merges and not told.word.fallbacks:
            roots = sorted((n.start, n.piece) for n in merge_tree(told.word) if n.until is None)
            assert [piece for _, piece in roots] == told.pieces


def test_searching_a_vocabulary():
    def pieces(**query):
        return [
            e.piece for e, _ in browse.search(explorer.load("gpt2"), browse.Query(**query)).rows
        ]

    assert pieces(needle="goldmagikarp") == ["GoldMagikarp", " SolidGoldMagikarp"]
    assert pieces(needle="^ hel+o$", by="pattern") == [" hello"]
    assert pieces(needle="0-1", by="id") == ["!", '"']
    assert pieces(kind="special") == ["<|endoftext|>"]
    assert set("аеио") <= set(pieces(script="Cyrillic", shortest=2, longest=2))
    assert len(pieces(longest_first=True)[0].encode()) == 128
    with pytest.raises(explorer.ExplorerError, match="not a regular expression"):
        pieces(needle="(", by="pattern")


def test_vocabularies_are_compared_by_bytes():
    hub = browse.spellings(explorer.load("openai-community/gpt2"))
    only = browse.search(explorer.load("p50k_base"), browse.Query(other=hub, shared=False))
    assert [entry.spelling for entry, _ in only.rows] == [b" " * n for n in range(2, 26)]


@pytest.mark.parametrize("lesson", lessons.lessons(), ids=lambda lesson: lesson.title)
def test_a_lessons_claims_hold(lesson):
    assert lesson.claims
    assert len(lessons.notices(lesson)) == len(lesson.notice)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"claims": ["count('gpt2') == 0"]}, "not so"), ({"tokenizers": ["gone"]}, "gone")],
)
def test_a_lesson_that_cannot_run_says_so(change, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        lessons.notices(lessons.lessons()[0].model_copy(update=change))


def test_what_the_lessons_ask_the_student_to_try():
    gpt2 = explorer.load("gpt2")
    assert len(gpt2.tokenize(" strawberry")) == 1 < len(gpt2.tokenize("strawberry"))
    assert len(explorer.load("mistral-v3").tokenize("a😂")) == 2
