import html
import random
import re

import pytest

import explorer
from explorer.drawing import invisible, markup, terminal
from explorer.drawing.layout import ROW_BYTES, Rows, cells
from explorer.server import previews
from tests import references

TEXTS = [*references.random_texts(120), "猫🦊 " * 300, "x" * 240 + "\ny", "\n\n\n"]


def drawn(result):
    rows = Rows(result.source)
    return [markup.cell_html(cell) for cell in cells(result, rows, 0, len(rows))]


@pytest.mark.parametrize("name", ["gpt2", "mistral-v3", "smollm2", "bert", "t5"])
def test_the_text_and_each_token_are_drawn_exactly_once(name):
    for text in TEXTS:
        result = explorer.load(name).tokenize(text, bos_eos=True)
        page = "".join(drawn(result))
        assert list(map(int, re.findall(r'data-id="(\d+)"', page))) == result.ids.tolist()
        page = re.sub(r'<span class="t [^"]*(hex|inserted)[^>]*>.*?</span>', "", page, flags=re.S)
        shown = html.unescape(re.sub("<[^>]+>", "", page.replace('<i class="nl">', "\n")))
        assert shown == invisible.INVISIBLE.sub(lambda match: invisible.label(match[0]), text)


def test_equal_fingerprints_mean_equal_cells():
    seen = {}
    for name in ("smollm2", "t5"):
        for text in [*TEXTS, references.real_code(20_000)]:
            result = explorer.load(name).tokenize(text)
            rows = Rows(result.source)
            for cell in cells(result, rows, 0, len(rows)):
                picture = markup.cell_html(cell)
                assert seen.setdefault(cell.fingerprint(), picture) == picture


def test_long_lines_are_cut_between_characters():
    source = ("é🦊 word" * 500 + "\nshort").encode()
    rows = Rows(source)
    parts = [source[a:b].decode() for a, b in zip(rows.bounds, rows.bounds[1:], strict=False)]
    assert max(len(part.encode()) for part in parts) <= ROW_BYTES
    assert list(filter(None, rows.line_numbers(0, len(rows)))) == [1, 2]


def test_a_token_that_spans_lines_keeps_its_tint():
    first, second = drawn(explorer.load("smollm2").tokenize("a\n    b"))
    assert (
        re.search(r"t (c\d)[^>]*goes-on", first)[1]
        == re.search(r"t (c\d)[^>]*continued", second)[1]
    )


def test_markup_and_escapes_stay_text():
    result = explorer.load("gpt2").tokenize("<script>\x1b[2J\x9b")
    assert "<script" not in result._repr_html_()
    assert 'data-kind="text"' in result._repr_html_()
    assert not re.search("[\x1b\x9b]", "".join(terminal.lines(result, colour=False)))


@pytest.mark.parametrize("name", references.DEFAULTS)
def test_a_patched_preview_of_ordinary_code_is_the_full_encoding(name):
    tokenize, chance = explorer.load(name).tokenize, random.Random(0)
    source, patches = references.real_code(3000).encode(), 0
    shown = previews.fresh(tokenize, source, 0, len(source))
    for _ in range(100):
        at, cut, added = (
            chance.randrange(2000),
            chance.randrange(3),
            chance.choice([b"", b"e", b"\n "]),
        )
        source = source[:at] + added + source[at + cut :]
        patched = previews.patched(
            tokenize, shown, source, previews.Change(at, at + cut, len(added))
        )
        shown = patched or previews.fresh(tokenize, source, 0, len(source))
        patches += patched is not None
        assert shown.result.columns() == tokenize(source.decode()).columns()
    assert patches > 80
