"""A large batch is measured from its ids alone, which must give what the spans give."""

import pytest

import explorer
from explorer.corpus.reader import Part
from explorer.tools.count import measure
from explorer.tools.count.measure import FIGURES, measure_all
from tests.engines.test_contract import TEXTS


def figures(tokenizer, texts):
    found = measure_all(tokenizer, list(map(Part, texts)), spent=False)
    return [[*one.figures, *[0] * (len(FIGURES) - len(one.figures))] for one in found]


@pytest.mark.parametrize(
    "changes",
    [
        "",
        'specials = ["<é>", "\\t\\t"]',
        "shift = 5",
        "pattern = '[a-z]+| +'",
        'specials = { "<x>" = 50256 }',
    ],
)
def test_ids_alone_give_the_same_figures(changes, tmp_path, monkeypatch):
    (tmp_path / "recipe.toml").write_text(f'version = 1\nbase = "gpt2"\n{changes}\n', "utf-8")
    tokenizer = explorer.load(tmp_path / "recipe.toml")
    texts = [text.encode(errors="replace").decode() for text in TEXTS]
    texts += ["", "a<|endoftext|>\t\t<é> <x>  🦊猫\n", "only small letters"]
    monkeypatch.setattr(measure, "SMALL_BATCH", 10**9)
    by_spans = figures(tokenizer, texts)
    monkeypatch.setattr(measure, "SMALL_BATCH", 0)
    assert figures(tokenizer, texts) == by_spans
