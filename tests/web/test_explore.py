"""The grid, its headers and what is asked about them, without a browser."""

import csv
import json
import random
import re
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest

import explorer
from explorer import worker
from explorer.drawing.layout import paired_rows
from explorer.web.backend import previews
from explorer.web.backend.revisions import Outdated
from tests import references
from tests.cases import CASES
from tests.web.page import Page, plain


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 6, 7, 8, 10, 11])
def test_a_case_is_drawn_as_it_must_be(number):
    case = CASES[number]
    page = Page(case["tokenizer"]).show(case["text"], bos_eos=case["bos_eos"])
    assert (page.head(0)["count"], page.ids(0)) == (len(case["ids"]), case["ids"])
    assert "\ufffd" not in page.html(0)
    findings = page.call("findings")
    if number == 0:
        assert page.texts(0, "glyph") == [" 🦊"]
        assert page.texts(0, '"partial"') == ["20 F0 9F", "A6", "8A"]
    elif number == 1:
        whole = [text for text in page.texts(0) if text not in page.texts(0, " hex")]
        assert "".join(whole) == case["text"]
    elif number == 2:
        assert (page.texts(0, "inserted"), page.texts(0)[1]) == (["▁"], "猫")
    elif number == 3:
        assert "A space is inserted after </s>" in plain(findings["html"])
        assert "left</s> right" in plain(findings["html"])
    elif number == 4:
        assert "two BOS tokens" in findings["html"]
    elif number == 6:
        page.show(case["text"], specials="text")
        assert page.ids(0) == [9684, 83739, 8862, 728, 428, 91, 29, 733]
    elif number == 7:
        marks = findings["marks"][case["tokenizer"]]
        assert sum(any(a <= at < b for a, b, _ in marks) for at in starts_of(case)) == 12
    elif number == 8:
        assert page.texts(0, '"special"') == ["<|im_end|>"]
    elif number == 10:
        assert page.texts(0, "dropped") == ["", "\t", " "]
        assert page.head(0)["lossy"]
    else:
        assert page.texts(0, '"unknown"') == ["{", "}"]


def starts_of(case):
    return explorer.load(case["tokenizer"]).tokenize(case["text"]).starts


def test_a_bad_name_fails_in_its_own_column():
    page = Page("gpt2", "cl100k_bsae").show("a b", bos_eos=True)
    assert "Did you mean cl100k_base" in page.head(1)["message"]
    assert "cl100k_base" in page.head(1)["suggestions"]
    assert page.head(0)["notes"] == ["This tokenizer has no BOS or EOS to add."]


def test_differences_only():
    page = Page("gpt2", "gpt2-digits").show("a b\nx=1234567\ny=7654321").view(differences=True)
    assert page.head(1)["versus"] == {"other": "gpt2", "index": 6, "line": 2}
    assert page.reply["differences"] == 2
    assert [text for text in page.texts(0) if text not in page.texts(0, "alike")][:2] == [
        "45",
        "67",
    ]
    found = page.call("seek", name="", look="difference", offset=9, inclusive=True)
    assert found == {"number": 1, "of": 2, "start": 9, "end": 13}
    assert page.call("seek", name="", look="difference", offset=9, backward=True)["number"] == 2


def test_a_batchs_rows_are_divided_and_a_rows_lines_are_not():
    page = Page("gpt2").show("[[64, 198, 65], [66, 198], [67]]", mode="ids")
    drawn = re.findall(r'data-id="(\d+)"|row-end', page.html(0))
    assert drawn == ["64", "198", "65", "", "66", "198", "", "67"]


def test_two_names_for_one_tokenizer_each_have_their_own_template():
    chat = '{"messages": [{"role": "user", "content": "Hi there you"}]}'
    templates = {"gpt-4o": "{{ 'one' }}", "o200k_base": "{{ 'one two' }}"}
    page = Page(*templates, "gpt-4o-mini")
    page.call("set_templates", templates=templates)
    page.show(chat, mode="chat")
    assert [page.head(column).get("count") for column in range(3)] == [1, 2, 3]


def test_an_edit_that_was_overtaken_is_refused():
    page = Page("gpt2").show("one").show("one two")
    with pytest.raises(Outdated):
        page.call("view", revision=1, edit={"text": "one"})
    assert page.view().head(0)["count"] == 2


def test_a_long_text_is_previewed_and_counted_only_when_it_settles():
    text = references.real_code(30_000)
    page = Page("gpt2").show("")
    page.revision += 1
    page.view(edit={"text": text})
    assert "count" not in page.head(0)
    assert page.ids(0)[:50] == references.ids("gpt2", text)[:50]
    assert page.settle().head(0)["count"] == len(references.ids("gpt2", text))


def test_a_tokenizer_in_a_worker_is_previewed_too():
    text = references.real_code(30_000)
    page = Page(references.REPOS["FacebookAI/roberta-base"]).show(text, bos_eos=True)
    for at in (900, 901, 902):
        edit = {"base": page.revision, "start": at, "end": at, "text": "x"}
        page.revision += 1
        text = f"{text[:at]}x{text[at:]}"
        page.cells.clear()
        page.view(edit=edit, settings={"bos_eos": True})
        assert "count" not in page.head(0)
        assert page.texts(0, "inserted") == ["<s>"]
        assert str(page.ids(0)[1:])[:-1] in str(references.ids(page.tokenizers[0], text))


def test_a_preview_that_failed_is_tried_again_later(monkeypatch):
    page = Page("FacebookAI/roberta-base").show(references.real_code(30_000))
    spec = page.visitor.spec(page.tokenizers[0])
    shown = previews.Previews(page.visitor.revision.document, None, None)
    with worker._pool.worker((spec, ""), patience=1):
        assert shown.of(spec, 0, 100) is None
    assert shown.of(spec, 0, 100) is None
    later = time.monotonic() + previews.RETRY_SECONDS
    monkeypatch.setattr(previews, "time", SimpleNamespace(monotonic=lambda: later))
    assert len(shown.of(spec, 0, 100))


def test_findings_wait_for_a_column_that_has_just_been_added():
    page = Page("gpt2").show("the end ")
    page.tokenizers.append("FacebookAI/roberta-base")
    assert list(page.call("findings")["marks"]) == page.tokenizers


def test_text_checks_that_cannot_run_say_so(monkeypatch):
    def too_slow(*_):
        raise explorer.ExplorerError("It took too long.")

    monkeypatch.setattr("explorer.web.explore.places.text_findings", too_slow)
    html = Page("gpt2").show("the end ").call("findings")["html"]
    assert "Not checked for gpt2: It took too long." in plain(html)


def test_one_text_check_that_cannot_run_is_named_beside_the_others_findings(monkeypatch):
    def refuse(*_):
        raise explorer.ExplorerError("It cannot decode.")

    monkeypatch.setattr("explorer.engines.ranks.RankEngine.decode", refuse)
    html = plain(Page("gpt2").show("the end ").call("findings")["html"])
    assert "Not checked for gpt2: round-trip. It cannot decode." in html
    assert "ends in a space" in html


def test_the_csv_has_the_exact_bytes_beside_a_guarded_piece():
    text = "a=-1\r\n@🦊"
    exported = Page("gpt2").show(text).call("export", format="csv")["text"]
    rows = list(csv.DictReader(exported.splitlines(keepends=True)))
    assert rows[1]["piece"] == "'=-"
    assert bytes.fromhex("".join(row["bytes_hex"] for row in rows)) == text.encode()


def test_an_export_names_a_failed_column_and_keeps_the_syntax_marks():
    page = Page("gpt2", "gtp2").show("print(x);print([])")
    for form in ("csv", "json", "html"):
        assert "gtp2 has no tokens" in page.call("export", format=form)["warning"]
    first, second = json.loads(page.call("export", format="json")["text"])
    assert first["ids"] == references.ids("gpt2", "print(x);print([])")
    assert (second["tokenizer"], "Did you mean gpt2" in second["error"]) == ("gtp2", True)
    html = page.call("export", format="html", lexer="Python")["text"]
    assert re.findall(r" straddles[^>]*>([^<]*)<", html) == [");", "([", "])"]
    assert "gtp2 has no tokens" in html


@pytest.mark.parametrize(
    ("name", "text", "lost"),
    [
        ("bert", "a,Café,b", ["Café"]),
        ("t5", "a {b\nc", ["{", "\n"]),
        ("smollm2", "a\x04b", ["\x04"]),
    ],
)
def test_loses_text_leads_to_each_place(name, text, lost):
    page, found, place = Page(name).show(text), [], {"start": -1}
    for _ in range(page.call("seek", name=name, look="lost")["of"]):
        place = page.call("seek", name=name, look="lost", offset=place["start"])
        found.append(text.encode()[place["start"] : place["end"]].decode())
    assert found == lost


def two(tokenizer, *texts, template=None):
    names = ["First", "Second"]
    sides = [
        {
            "name": name,
            "tokenizer": tokenizer,
            "size": len(text.encode()),
            "settings": {"mode": mode},
        }
        for name, (mode, text) in zip(names, texts, strict=True)
    ]
    page = Page(*names)
    page.call("set_templates", templates={tokenizer: template} if template else {})
    return page.view(edit={"text": texts[0][1] + texts[1][1]}, sides=sides).settle()


def test_two_texts_each_draw_their_own_lines_once():
    chance = random.Random(0)
    for _ in range(60):
        texts = [
            "\n".join(chance.choices(["", "a", "b", "c"], k=chance.randrange(5))) for _ in "12"
        ]
        page = two("gpt2", *(("text", text) for text in texts))
        assert [page.ids(0), page.ids(1)] == [references.ids("gpt2", text) for text in texts]


def test_two_texts_say_where_they_diverge():
    page = two("gpt2", ("text", "é b\nc"), ("text", "é b\r\nc"))
    assert [page.ids(0), page.ids(1)] == [references.ids("gpt2", t) for t in ("é b\nc", "é b\r\nc")]
    assert "Shared prefix: 2 tokens" in page.reply["divergence"]["summary"]
    assert "CRLF" in page.reply["divergence"]["cause"]
    assert (
        page.call("inspect", name="Second", index=page.reply["divergence"]["index"])["start"] == 4
    )


def test_either_of_two_texts_may_be_ids_or_a_chat():
    chat = '{"messages": [{"role": "system", "content": "Hi"}], "add_generation_prompt": false}'
    ids = references.ids("smollm2", "<|im_start|>system\nHi<|im_end|>\n")
    page = two("smollm2", ("ids", str(ids)), ("chat", chat))
    assert page.reply["divergence"]["summary"] == f"Both give the same {len(ids)} tokens."


def test_two_texts_see_an_edited_template():
    chat = '{"messages": [{"role": "user", "content": "Hi"}]}'
    page = two("gpt2", ("text", "Q: Hi"), ("chat", chat), template="Q: {{ messages[0].content }}")
    assert page.ids(0) == page.ids(1) == references.ids("gpt2", "Q: Hi")


def test_two_texts_line_up_wherever_their_lines_are_equal():
    chance = random.Random(0)
    lines = [f"line {number}\n".encode() for number in range(30)]
    for _ in range(200):
        sources = [b"".join(line for line in lines if chance.random() < 0.8) for _ in range(2)]
        shown = [
            [source[a:b] for a, b in pairwise(rows.bounds)]
            for source, rows in zip(sources, paired_rows(*sources), strict=True)
        ]
        assert list(map(b"".join, shown)) == sources
        for line in set(shown[0]) & set(shown[1]) - {b""}:
            assert shown[0].index(line) == shown[1].index(line)


def test_the_tokens_that_straddle_two_lexemes():
    text = "print(x);print([])"
    page = Page("gpt2").show(text)
    indexes = page.call("straddling", lexer="Python")["indexes"]["gpt2"]
    assert [page.texts(0)[index] for index in indexes] == [");", "([", "])"]
    with pytest.raises(explorer.ExplorerError, match="Klingon"):
        page.call("straddling", lexer="Klingon")
