import json

import pytest
import tokenizers

import explorer
from explorer.training import train
from tests import references


@pytest.mark.parametrize("pattern", [*train.PATTERNS, r"\w+|\W"])
def test_a_trained_tokenizer_is_sound(pattern):
    trained = train.train(
        train.blocks_of([references.real_code(80_000)]), 700, pattern, train.SPECIALS
    )
    tokenizer = explorer.load(tokenizers.Tokenizer.from_str(trained.json))
    assert tokenizer.vocab_size == trained.size == 700
    assert len(trained.merges) == len(json.loads(trained.json)["model"]["merges"]) == 700 - 261
    assert list(trained.curve.values()) == sorted(trained.curve.values())
    assert trained.curve[261] == 1 < trained.curve[700]
    assert [finding for finding in explorer.check(tokenizer) if finding.severity != "info"] == []


@pytest.mark.parametrize(
    ("size", "pattern", "words"),
    [(100, "gpt2", "from 262 to"), (500, "(", "not a regular expression")],
)
def test_bad_training_settings(size, pattern, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        train.train(["a b"] * 20, size, pattern, train.SPECIALS)
