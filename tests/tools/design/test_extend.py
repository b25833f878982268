import json
from collections import Counter
from itertools import groupby
from operator import itemgetter

import pytest
import tokenizers

import explorer
from explorer.corpus import files
from explorer.tools.design import extend
from explorer.tools.design.conversion import load_files
from explorer.tools.design.training_text import TrainingText
from tests import references
from tests.tools.design.bases import cooked, encoding

CODE = references.real_code(120_000)


def extended(base, text=CODE, add=200):
    done = extend.extend(extend.base_of(explorer.load(base)), TrainingText.of_texts([text]), add)
    return done, load_files("extended", done.files)


@pytest.mark.parametrize(
    "make",
    [
        encoding,
        lambda: "demo-fim-bpe",
        lambda: cooked(encoding("gpt2"), "shift = 3", 'digits = "single"', 'added = ["self."]'),
    ],
)
def test_old_ids_keep_their_meaning_and_every_new_token_is_reachable(make):
    base = explorer.load(make())
    done, new = extended(base)
    model = tokenizers.Tokenizer.from_str(done.files["tokenizer.json"]).model
    assert base.vocabulary.spellings.items() <= new.vocabulary.spellings.items()
    assert base.facts.specials == new.facts.specials
    assert sorted(token.id for token in done.tokens) == [*range(base.vocab_size, new.vocab_size)]
    assert len(done.tokens) == 200
    for token in done.tokens:
        assert [found.id for found in model.tokenize(token.piece)] == [token.id]

    # With the export, a new text's tokens turn back into just what the base gives.
    old_ids = {
        token["id"]: token["old_ids"]
        for token in json.loads(done.files["new_tokens.json"])["tokens"]
    }
    for text in [references.real_code(140_000)[-20_000:], *references.random_texts(50)]:
        spelled = [
            old for id_ in new.tokenize(text).ids.tolist() for old in old_ids.get(id_, [id_])
        ]
        assert spelled == base.tokenize(text).ids.tolist()


def test_the_report_is_what_the_tokenizers_really_give():
    base = explorer.load("demo-fim-bpe")
    done, new = extended(base)
    fewer = extended(base, add=40)[1]
    held_out = TrainingText.of_texts([CODE]).held_out
    for added, tokenizer in ((0, base), (40, fewer), (200, new)):
        assert done.curve[added] == sum(len(tokenizer.tokenize(block)) for block in held_out)
    saves = [token.saves for token in done.tokens]
    assert saves == sorted(saves, reverse=True)
    assert sum(saves) == done.curve[0] - done.curve[-1] > 0
    sample = (files.SAMPLES / "code" / "lexer.rs").read_bytes().decode()
    assert done.samples["code/lexer.rs"] == (len(base.tokenize(sample)), len(new.tokenize(sample)))


def test_words_are_counted_as_the_base_really_cuts_them():
    lines = ['added = ["self.", "  x"]', 'digits = "right"']
    library = cooked("demo-fim-bpe", *lines).engine.library
    texts = [CODE[:20_000], "a<|pad|>bcd  xyz self.names", *references.random_texts(50)]
    expected = Counter()
    for encoded in library.encode_batch(texts):
        for _, word in groupby(zip(encoded.word_ids, encoded.ids, strict=True), itemgetter(0)):
            expected["".join(chr(extend.FIRST_LETTER + id_) for _, id_ in word)] += 1
    assert extend.lettered_words(library, texts) == {w: n for w, n in expected.items() if w[1:]}


def test_a_token_that_the_base_has_only_as_a_whole_word_is_not_made_again():
    library = encoding(more=[b"qzj"])
    done, new = extended(library, "qzjx qzjk qzjv " * 3, add=50)
    assert "qzj" not in [token.text for token in done.tokens]
    assert new.tokenize("qzj").ids.tolist() == [2000]
    assert not done.held_out


def test_a_base_whose_pattern_would_change_its_meaning_is_refused():
    with pytest.raises(explorer.ExplorerError, match="gives other ids at"):
        extended(encoding(r"(?m).{1,9}|\n"))


@pytest.mark.slow
def test_a_thousand_tokens_on_gpt2_cut_unseen_code_to_under_two_thirds():
    paths = sorted(references.STDLIB.glob("[a-z]*.py"))
    new = explorer.extend("gpt2", paths[::3], add=1000)
    unseen = "".join(path.read_text("utf-8") for path in paths[1::12])
    assert new.vocab_size == 51257
    assert len(new.tokenize(unseen)) <= 0.65 * len(references.ids("gpt2", unseen))


@pytest.mark.parametrize(
    ("base", "text", "words"),
    [
        ("bert", CODE, "it is a WordPiece"),
        ("mistral-v3", CODE, "merges are of characters"),
        ("demo-symbol-bpe", CODE, "it is a symbol BPE"),
        ("cl100k-starcoder", CODE, "share id 100280"),
        ("demo-fim-bpe", "a b", "nothing to add"),
    ],
    ids=lambda value: value[:20],
)
def test_a_base_that_cannot_be_extended_is_told_why(base, text, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        extended(base, text)
