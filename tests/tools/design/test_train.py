import gzip
import json
from collections import Counter
from itertools import pairwise

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer.tools.design import train
from explorer.tools.design.training_text import TrainingText
from tests import references

TEXTBOOK = "low lower newest widest"


def trained_on(text, size=700, **choices):
    return train.train(TrainingText.of_texts([text]), train.settings(size, **choices))


def library_of(trained):
    return tokenizers.Tokenizer.from_str(trained.json)


@pytest.mark.parametrize("pattern", [*train.PATTERNS, r"\w+|\W"])
def test_a_trained_tokenizer_is_sound(pattern):
    trained = trained_on(references.real_code(80_000), pattern=pattern)
    tokenizer = explorer.load(library_of(trained))
    assert tokenizer.vocab_size == trained.size == 700
    assert len(trained.merges) == len(json.loads(trained.json)["model"]["merges"]) == 700 - 261
    assert list(trained.curve.values()) == sorted(trained.curve.values())
    assert trained.curve[261] == 1 < trained.curve[700]
    assert [finding for finding in explorer.check(tokenizer) if finding.severity != "info"] == []


@pytest.mark.parametrize("pattern", train.PATTERNS)
@pytest.mark.parametrize(
    ("choices", "tokens"),
    [
        ({"digits": "single"}, "1 2 3 4 5 6 7"),
        ({"digits": "pairs"}, "12 34 56 7"),
        ({"digits": "left"}, "123 456 7"),
        ({"digits": "right"}, "1 234 567"),
        ({"indentation": "whole"}, "ĠĠĠĠĠĠĠĠ x"),
        ({"indentation": "fours", "digits": "right"}, "ĠĠĠĠ ĠĠĠĠ x Ġ= Ġ 1 234 567"),
    ],
)
def test_digits_and_indentation_are_choices(pattern, choices, tokens):
    line = "if a:\n        x = 1234567\n"
    library = library_of(trained_on(line * 3, pattern=pattern, **choices))
    assert f" {tokens} " in " ".join(library.encode(line).tokens)


def test_the_textbook_example():
    trained = trained_on(TEXTBOOK)
    assert sorted(map("".join, trained.merges)) == ["es", "est", "lo", "low"]
    first, last = train.merge_step(trained, 0), train.merge_step(trained, 4)
    assert first.words[0] == ["l", "o", "w"]
    assert (("l", "o"), 2) in first.pairs
    assert [token for word in last.words for token in word][:3] == ["low", " ", "low"]
    assert (last.winner, last.pairs[0][1]) == (None, 1)


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["a", "b", "aa", " ", "\n", "é", "1", "<s>"]), min_size=1))
def test_steps_are_the_trainers_own(parts):
    text = "".join(parts)
    trained = trained_on(text, specials=["<s>"])
    shown = [train.merge_step(trained, number) for number in range(len(trained.merges) + 1)]
    for step, following in pairwise(shown):
        counts = Counter(pair for word in step.words for pair in pairwise(word))
        assert step.pairs[0] == (step.winner, max(counts.values()))
        assert following.newest in [token for word in following.words for token in word]
    tokens = library_of(trained).encode(text).tokens
    assert [token for word in shown[-1].words for token in word] == list(
        map(train.text_of_piece, tokens)
    )


def test_specials_given_as_one_are_taken_apart():
    for given_as in ("<s>,</s>,<pad>", ["<s>, </s>,", "<pad>"], ["<s> </s>; <pad>"]):
        assert train.settings(300, specials=given_as).specials == ["<s>", "</s>", "<pad>"]
    assert train.settings(300, specials=[]).specials == []


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"size": 100}, "from 262 to"),
        ({"size": "500"}, "whole number"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "gtp2"}, "no split pattern named 'gtp2'"),
        ({"digits": 3}, 'digits cannot be 3. Use one of: "single"'),
        ({"specials": ["x"]}, "cannot be a special token"),
        ({"pattern": r"\d|\D+", "digits": "left"}, "cannot hold here"),
    ],
)
def test_bad_training_settings(choices, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        trained_on("a b", **choices)


def test_training_in_python(tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"code": TEXTBOOK}) + "\nnot a row\n")
    # Its first rows can be read, but a file that is cut short is skipped whole.
    rows = json.dumps({"code": "zq " * 1000}) + "\n"
    (tmp_path / "the-rest.jsonl.gz").write_bytes(gzip.compress(rows.encode() * 1000)[:-20])
    made = explorer.train(tmp_path, size=259, specials=["<s>"], digits="single", field="code")
    assert (made.vocab_size, made.facts.specials) == (259, {"<s>": 0})
    assert made.report.merges == trained_on(TEXTBOOK).merges[:2]
    assert "row 2" in made.skipped[0] and "the-rest" in made.skipped[1]
    with pytest.raises(explorer.ExplorerError, match=r"no text to train on \(skipped"):
        explorer.train(tmp_path)
