import pytest

import explorer
from explorer.tools.diff import find_divergence


def parted(a, b, name="cl100k_base"):
    tokenizer = explorer.load(name)
    return find_divergence(tokenizer.tokenize(a), tokenizer.tokenize(b))


@pytest.mark.parametrize(
    ("a", "b", "shared", "words"),
    [
        ("a b\nc", "a b \nc", 2, "trailing space"),
        ("a b", "a b ", 2, "trailing space"),
        ("a", "a\n", 1, "trailing newline"),
        ("a\nb", "a\r\nb", 1, "CRLF"),
        ("café x", "cafe\u0301 x", 1, "(NFC)"),
        ("한", "\u1112\u1161\u11ab", 0, "(NFD)"),
        ("\ufeffhi", "hi", 0, "byte order mark"),
        ("a b", "a\xa0b", 1, "no-break space"),
        ("a b c", "a b\u200b c", 2, "zero width space"),
        ("x\n\ty", "x\n    y", 2, "a tab where"),
        ("a b", "a  b", 1, "extra space"),
        ("a b", "a    b", 1, "3 extra spaces"),
        ("it's", "it’s", 1, "U+2019"),
        ("np.ara", "np.arange(3)", 1, "inside a token"),
        ("<|endoftext|>a", "a", 0, "special token <|endoftext|>"),
    ],
)
def test_the_cause_is_named_whichever_text_comes_first(a, b, shared, words):
    for found in (parted(a, b), parted(b, a)):
        assert found.shared == shared
        assert words in found.cause


def test_a_plain_difference_needs_no_cause():
    found = parted("one\na cat", "one\na dog")
    assert (found.a.piece, found.b.piece, found.b.start, found.b.line) == (" cat", " dog", 5, 2)
    assert found.cause == ""
    assert parted("", "a").a.id is None


def test_a_run_of_spaces_can_be_counted():
    assert "“···” (id 262" in parted("x =    1", "x = 1").summary


def test_equal_ids():
    assert parted("a b", "a b").summary == "Both give the same 2 tokens."
    assert "The texts differ, but the ids do not" in parted("A b", "a b", "bert").cause
