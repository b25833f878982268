import pytest

import explorer
from explorer.corpus.files import SAMPLES
from explorer.tools.syntax import (
    LexemeKind,
    lexemes_of,
    lexer_for,
    lexer_names,
    straddling,
    sums,
)

CODE = 'def größe(x):\n\t# très bien\n\treturn x.append("a\\n 猫") == 1\n'


def texts(source, starts, ends):
    return [source[start:end].decode() for start, end in zip(starts, ends, strict=True)]


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lexemes_are_exact_in_bytes(bom, line_end):
    source = (bom + CODE.replace("\n", line_end)).encode()
    found = lexemes_of(source, "Python")
    assert texts(source, found.starts, found.ends) == [
        *("def", "größe", "(", "x", ")", ":", "# très bien"),
        *("return", "x", ".", "append", "(", '"a\\n 猫"', ")", "==", "1"),
    ]
    assert found.kinds.tolist().count(LexemeKind.NAME) == 4


def test_the_sums_of_a_few_lines():
    text = 'if a:\n    items.append("hi") # a note\n    unfoldable_x = 1'
    tokens = explorer.load("cl100k_base").tokenize(text)
    pieces = texts(tokens.source, tokens.starts, tokens.ends)
    assert "|".join(pieces) == (
        'if| a|:\n|   | items|.append|("|hi|")| #| a| note|\n|   | unfold|able|_x| =| |1'
    )
    assert sums(lexemes_of(tokens.source, lexer_for("src/a.PY")), tokens) == dict(  # noqa: C408
        lexed_tokens=20,
        identifiers=4,
        identifier_tokens=6,
        comment_tokens=3,
        string_tokens=3,
        name_tokens=6,
        indentation_tokens=2,
        boundaries=12,
        boundaries_inside=3,
    )
    marked = straddling(lexemes_of(tokens.source, "Python"), tokens)
    assert [pieces[index] for index in marked] == [".append", '("', '")']


@pytest.mark.parametrize("path", sorted((SAMPLES / "code").glob("*.*")), ids=lambda path: path.name)
def test_only_whitespace_lies_between_lexemes(path):
    tokens = explorer.load("gpt2").tokenize(path.read_text("utf-8"))
    found = lexemes_of(tokens.source, lexer_for(path.name))
    between = texts(tokens.source, [0, *found.ends], [*found.starts, len(tokens.source)])
    assert not "".join(between).strip()


def test_no_lexer_gives_no_figure():
    assert lexer_for("notes.txt") is lexer_for("a.unheard-of") is None
    assert not any(sums(lexemes_of(b"", "Python"), explorer.load("gpt2").tokenize("")).values())
    assert {"Python", "C++"} <= set(lexer_names())
    with pytest.raises(explorer.ExplorerError, match="no lexer"):
        lexemes_of(b"a", "Klingon")
