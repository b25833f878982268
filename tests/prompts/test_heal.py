import pytest

import explorer
from tests import references

CODE = 'x = np.arange(3)\nif x:\n    get("http://a.b/größe 猫")'


def test_the_cursor_inside_a_name():
    tokenizer = explorer.load("cl100k_base")
    healed = explorer.heal(tokenizer, "x = np.ara")
    assert (healed.ids, healed.tail) == (references.ids("cl100k_base", "x = np"), b".ara")
    assert references.ids("cl100k_base", ".arange")[0] in healed.candidates


@pytest.mark.parametrize("name", ["demo-fim-bpe", "mistral-v3"])
def test_every_prefix_against_a_plain_search(name):
    tokenizer = explorer.load(name)
    entries = [e for e in tokenizer.vocabulary.entries() if e.kind not in ("special", "unknown")]
    spannable = {entry.spelling[:cut] for entry in entries for cut in range(len(entry.spelling))}
    for end in range(len(CODE) + 1):
        ids = tokenizer.tokenize(CODE[:end]).ids.tolist()
        spellings = [tokenizer.vocabulary.spellings[id_] for id_ in ids]
        kept = next(n for n in range(len(ids) + 1) if b"".join(spellings[n:]) in spannable)
        tail = b"".join(spellings[kept:])
        healed = explorer.heal(tokenizer, CODE[:end])
        assert (healed.ids, healed.tail) == (ids[:kept], tail)
        assert healed.candidates == [e.id for e in entries if tail and e.spelling.startswith(tail)]


def test_it_stops_at_a_special_and_at_a_dropped_space():
    assert explorer.heal("gpt2", "a<|endoftext|>").tail == b""
    assert explorer.heal("bert", "play ").tail == b""
    bert = explorer.load("bert")
    pieces = map(bert.vocabulary.piece, explorer.heal(bert, "play").candidates)
    assert all(piece.startswith("play") for piece in pieces)


def test_a_class_that_lists_no_tokens_is_told_why_not():
    class Letters:
        def encode(self, text):
            return list(map(ord, text))

        def decode(self, ids):
            return "".join(map(chr, ids))

    with pytest.raises(explorer.ExplorerError, match="cannot list its vocabulary"):
        explorer.heal(Letters, "a")
