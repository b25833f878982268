"""The bugs of tokenizers that learners write, in classes of the usual shapes."""

import re
from itertools import pairwise

import pytest
import tiktoken

import explorer
from tests import references
from tests.checks.examples import assert_examples_show_their_faults
from tests.engines import subjects
from tests.loading.test_files import written
from tests.loading.test_from_scratch import (
    BYTES,
    END,
    GPT2,
    book,
    merged,
    minbpe,
    numbered,
    trained,
    words,
)


class Learners:
    """In the manner of minbpe, with no `vocab`."""

    def __init__(self):
        ids = numbered(BYTES, trained(GPT2))
        self.merges = {(ids[a], ids[b]): ids[a + b] for a, b in trained(GPT2)}
        self.markers = {END: len(ids), "<|pad|>": len(ids) + 1}
        self.vocab_size = len(ids) + 2
        self.id_of, self.token_of = ids.get, list(ids).__getitem__

    def merge(self, word):
        for pair in trained(GPT2):
            word = merged(word, [pair]) if pair in pairwise(word) else word
        return word

    def plain(self, text):
        return [self.id_of(token) for word in words(text, GPT2) for token in self.merge(word)]

    def encode(self, text):
        parts = re.split(f"({'|'.join(map(re.escape, self.markers))})", text)
        found = ([self.markers[p]] if p in self.markers else self.plain(p) for p in parts)
        return [id_ for ids in found for id_ in ids]

    def decode(self, ids):
        names = {id_: name.encode() for name, id_ in self.markers.items()}
        return b"".join(names.get(n) or self.token_of(n) for n in ids).decode(errors="replace")


class LeftToRight(Learners):
    def merge(self, word):
        pairs = set(trained(GPT2))
        while word != (word := merged(word, pairs)):
            pass
        return word


class Stripping(Learners):
    def encode(self, text):
        return super().encode(re.sub(r"\s*(<\|\w+\|>)\s*", r"\1", text))


def changed(**attributes):
    tokenizer = Learners()
    vars(tokenizer).update(attributes)
    return tokenizer


def faults(tokenizer):
    report = explorer.check(tokenizer, "a = 1\n")
    assert not report.broken
    assert_examples_show_their_faults(explorer.load(tokenizer), report)
    return {finding.code for finding in report if finding.severity != "info"}


@pytest.mark.parametrize(
    ("make", "codes"),
    [
        (Learners, set()),
        (LeftToRight, {"merge-order"}),
        (Stripping, {"special-strips-whitespace"}),
        (lambda: changed(vocab_size=316), {"id-beyond-size"}),
        (lambda: changed(vocab_size=316, merges=None), {"id-beyond-size"}),
        (lambda: changed(markers={END: 316, "<|pad|>": 316}), {"id-collision"}),
        (lambda: changed(markers={END: 300}), {"id-collision"}),
    ],
)
def test_each_bug_is_found_and_no_other(make, codes):
    assert faults(make()) - ({"unreachable-token"} if codes else set()) == codes


def test_a_class_that_hides_its_vocabulary_has_its_specials_probed():
    assert "id-collision" in faults(changed(markers={END: 316, "<|pad|>": 316}, merges=None))
    assert explorer.load(changed(merges=None)).vocabulary is None


class Shifted:
    def __init__(self, library, shift=4):
        self.library, self.shift = library, shift

    def encode(self, text):
        return [id_ + self.shift for id_ in references.encoder_of(self.library)(text)]

    def decode(self, ids):
        return self.library.decode([id_ - self.shift for id_ in ids])


def test_two_specials_on_one_id_inside_a_wrapper():
    ranks, specials = numbered(BYTES, trained(GPT2)), {END: 316, "<jupyter_code>": 316}
    inner = tiktoken.Encoding("x", pat_str=GPT2, mergeable_ranks=ranks, special_tokens=specials)
    report = explorer.check(Shifted(inner))
    (finding,) = (one for one in report if one.severity == "error")
    assert (finding.code, "share id 320" in finding.message) == ("id-collision", True)
    assert "merge-order" in report.passed


@pytest.mark.parametrize(
    "name", ["byte-level-nfc", "bpe-fallback-prepend", "sentencepiece-bpe-nfkc"]
)
def test_a_wrappers_vocabulary_has_the_wrappers_ids(name):
    library = subjects.LIVE[name]()
    own, wrapped = explorer.load(library).vocabulary, explorer.load(Shifted(library)).vocabulary
    assert all(wrapped.spellings[id_ + 4] == data for id_, data in own.ordinary().items())
    assert "merge-order" not in [finding.code for finding in explorer.check(Shifted(library))]


def test_a_table_that_decode_belies_is_not_the_vocabulary():
    assert (
        explorer.load(changed(merges=None, vocab=dict(enumerate(BYTES[::-1])))).vocabulary is None
    )


def test_an_id_that_the_class_did_not_list_joins_its_vocabulary(tmp_path):
    class Secretive(Learners):
        def plain(self, text):
            return [900] if text == "_" else super().plain(text)

        def decode(self, ids):
            return "_" if ids == [900] else super().decode(ids)

    assert not explorer.compare(Learners, Secretive).ok
    tokenizer = explorer.load(Secretive)
    assert tokenizer.decode(tokenizer.encode("_")) == "_"


def test_loading_uses_up_no_ids_of_a_class_that_numbers_new_words():
    class Growing:
        def __init__(self):
            self.ids = {}

        def encode(self, text):
            return [self.ids.setdefault(word, len(self.ids)) for word in text.split()]

        def decode(self, ids):
            return " ".join(list(self.ids)[id_] for id_ in ids)

    tokenizer = explorer.load(Growing)
    assert (tokenizer.encode("to be to"), tokenizer.facts.specials) == ([0, 1, 0], {})


def test_compare_names_the_merges(tmp_path):
    saved = written(tmp_path, {"toy.model": minbpe(GPT2, trained(GPT2))})
    report = explorer.compare(saved, LeftToRight)
    assert "merges" in [one.stage for one in report if one.code == "encodes-differently"]


def test_the_books_files_merge_from_left_to_right(tmp_path):
    assert "merge-order" in faults(written(tmp_path, book()[0]))
