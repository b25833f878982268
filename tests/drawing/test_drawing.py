import html
import json
import random
import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import pytest

import explorer
from explorer.core import wording
from explorer.drawing import markup, terminal
from explorer.drawing.layout import ROW_BYTES, Rows, cells
from explorer.loading.build import tokenizer_for
from explorer.loading.spec import remote_spec
from explorer.prompts.prompt import Settings, Unsupported
from explorer.tools.document import Document, prompt_of
from explorer.web.backend import previews
from tests import references
from tests.web.page import Page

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
        assert shown == wording.INVISIBLE.sub(lambda match: wording.character_name(match[0]), text)


def random_prompts(count):
    """Few fragments, so that different prompts often have rows that are nearly alike."""
    chance, parts = random.Random(0), ["x = 1", "\n", "\n", " ", "é", "🦊", "\x04", "a" * 130]
    for _ in range(count):
        text = "".join(chance.choices(parts, k=chance.randrange(5)))
        ids = chance.choices([2, 13, 198, 0, -100], k=3)
        labels = [chance.choice([n, -100]) for n in ids]
        messages = [{"role": chance.choice(["user", "assistant"]), "content": text} for _ in "ab"]
        mode, source = chance.choice(
            [
                *[("text", text)] * 2,
                ("fim", text),
                ("ids", str([ids, ids[:1]])),
                ("ids", str({"input_ids": ids, "labels": labels})),
                ("chat", json.dumps(messages)),
            ]
        )
        settings = Settings(
            mode=mode,
            bos_eos=chance.random() < 0.5,
            cursor=chance.randrange(6),
            max_length=chance.choice([None, 2, 5]),
        )
        template = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
        for name in ("mistral-v3", "smollm2", "t5", "demo-fim-bpe"):
            tokenizer = tokenizer_for(replace(remote_spec(name), template=template))
            with suppress(Unsupported):
                yield prompt_of(tokenizer, Document(source.encode(), settings)).tokens


def test_cached_drawing_equals_fresh_drawing():
    texts = [*TEXTS, references.real_code(10_000)]
    plain = (explorer.load(name).tokenize(text) for name in ("smollm2", "t5") for text in texts)
    seen, cached = {}, 0
    for result in chain(plain, random_prompts(250)):
        rows = Rows(result.source)
        for cell in cells(result, rows, 0, len(rows)):
            picture = markup.cell_html(cell)
            cached += cell.fingerprint() in seen
            assert seen.setdefault(cell.fingerprint(), picture) == picture
    assert cached > 500


def test_each_column_draws_its_own_eos():
    page = Page("mistral-v3", "smollm2").show("x = 1\n", bos_eos=True)
    assert page.texts(0, "inserted")[-1] == "</s>"
    assert page.texts(1, "inserted")[-1] == "<|im_end|>"


def test_roles_masks_and_the_cut_are_drawn():
    record = json.dumps({"prompt": "Hi", "completion": "Hello"})
    result = prompt_of(
        explorer.load("mistral-v3"), Document(record.encode(), Settings(mode="chat", max_length=5))
    ).tokens
    (row,) = drawn(result)
    assert re.findall(r'data-heading="(\w+)', row) == ["user", "assistant", "cut"]
    assert re.findall(r'title="([^"]+)', row)[2:] == [
        "user, not trained",
        "template, not trained",
        "assistant, trained",
        "assistant, trained, cut off",
    ]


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
