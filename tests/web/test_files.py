"""The Files tab's logic, in this process."""

import gzip
import io
import json
import re
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

from explorer import ExplorerError
from explorer.corpus.files import SAMPLES
from explorer.loading.spec import local_spec
from explorer.runtime import policy
from explorer.web.backend import uploaded_files
from explorer.web.backend.visitors import Visitors
from explorer.web.files import results, tab, views
from explorer.web.files.model_choice import likeliest_model
from explorer.web.files.results import RESULT
from tests import references
from tests.engines.remote.mocks import LlamaServer
from tests.tools.audit.test_data_set import chat, lines
from tests.web.page import Page, plain


def counted(page, files=None, **options):
    if files:
        page.give(files)
    RESULT.set(page.visitor, results.count(page.visitor, page.tokenizers, **options))
    return RESULT.get(page.visitor)


def cells(page, **view):
    html = page.call("listing", view=view)["html"].split("<tbody>")[1].split("</tbody>")[0]
    rows = [re.findall("<td.*?>(.*?)</td>", row) for row in html.split("<tr>")[1:]]
    return [[re.sub("<[^>]+>", "", cell) for cell in row] for row in rows]


def test_the_table_has_a_row_for_each_file_and_sorts_them_all():
    page = Page("gpt2", "mistral-v3")
    counted(page)
    assert (len(cells(page)), len(cells(page, rows=100))) == (20, 22)
    name, *counts, spread, size = cells(page, sort="1", ascending=True)[0]
    text = (SAMPLES / name).read_text("utf-8")
    expected = [len(references.ids(tokenizer, text)) for tokenizer in page.tokenizers]
    assert (name, int(size)) == ("prose/english.txt", len(text.encode()))
    assert (list(map(int, counts)), int(spread)) == (expected, max(expected) - min(expected))
    assert cells(page, by="language", sort="name", ascending=True)[0][0] == "C"


def test_the_upload_that_was_chosen_last_wins_whichever_arrives_last():
    page = Page("gpt2")
    page.give({"small.txt": "a"}, number=2)
    page.give({"large.txt": "b"}, number=1)
    result = counted(page)
    assert (result.frame["file"].tolist(), len(page.visitor.stored)) == (["small.txt"], 1)
    assert result.editions == ["files:2", *page.call("editions")["editions"]]
    page.give({})
    assert (len(counted(page).frame), page.visitor.stored) == (22, [])


def test_each_chart():
    result = counted(Page("gpt2", "mistral-v3"))
    for kind, title in {
        "Against a baseline": "compared with gpt2",
        "Context window": "against the context window",
        "Spent on": "spent on",
    }.items():
        assert title in tab.chart_of(result, kind, "file", "gpt2", 500).layout.title.text


def test_the_treemap_groups_small_files_and_loses_no_token():
    files = {f"src/{n % 3}/{n}.py": b"a b " for n in range(300)} | {"src/big.py": b"a b " * 999}
    files |= {f"docs/{n}/index.md": b"a" for n in range(3)} | {"src/tiny.py": b"a"}
    result = counted(page := Page("gpt2"), files)
    [tiles] = tab.chart_of(result, "Treemap", "file", "gpt2", 500).data
    leaves = [at for at, id_ in enumerate(tiles.ids) if id_ not in tiles.parents]
    names = sorted(tiles.labels[at] for at in leaves)
    assert names == [
        *(f"{n}/ (100 files)" for n in range(3)),
        "3 smaller files",
        "big.py",
        "tiny.py",
    ]
    assert sum(tiles.values[at] for at in leaves) == result.frame["tokens"].sum()
    listed = cells(page, tile="3 smaller files", tile_of="gpt2")
    assert sorted(row[0] for row in listed) == [f"docs/{n}/index.md" for n in range(3)]
    assert len(cells(page, tile="src/1", tile_of="gpt2", rows=500)) == 100


def test_a_file_that_loses_text_is_named():
    page = Page("gpt2", "bert")
    answer = plain(views.answer(counted(page, {"a.txt": "plain", "b.txt": "a \x01 😀"})))
    assert "loses text bert, in b.txt." in answer
    assert [row[0] for row in cells(page) if "loses text" in row[2]] == ["b.txt"]


def test_a_servers_outage_is_named_and_can_be_retried(tmp_path):
    with LlamaServer(tmp_path) as mock:
        page = Page(mock.name, "gpt2", visitors=Visitors([local_spec(mock.name)])).show("a")
        page.settle()
        mock.instead = lambda *_: (503, {})
        html = views.answer(counted(page, {"a.txt": "a", "b.txt": "b"}))
        assert f"{mock.name} failed on 2 files." in plain(html) and "Start again" in html
        mock.instead = None
        assert len(counted(page).frame) == 4


def test_a_zips_ignored_files_are_not_held_against_the_limit(monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, upload_files=3))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in ("r/.gitignore", "r/a.py", *(f"r/node_modules/{n}.js" for n in range(5))):
            archive.writestr(name, "node_modules/")
    result = counted(Page("gpt2"), {"r.zip": packed.getvalue()})
    assert result.frame["file"].tolist() == ["r/.gitignore", "r/a.py"]
    assert "Left out by .gitignore: 5" in views.answer(result)


def test_corpora_are_read_and_what_is_left_out_is_said():
    page = Page("gpt2", "gtp2")
    rows = [{"text": "one two", "title": "a"}, {"text": "three", "title": "b c d"}]
    files = {
        "a.jsonl.gz": gzip.compress(lines(rows).encode()),
        "b.parquet": pd.DataFrame(rows).to_parquet(),
        "c.log": b"x",
        ".gitignore": b"*.log\n.gitignore",
    }
    result = counted(page, files)
    assert result.frame["tokens"].tolist() == [3, 3]
    assert "In a.jsonl.gz, b.parquet, only the field <code>text</code>" in views.answer(result)
    assert cells(page)[0][0].endswith("text field only")
    assert "Left out by .gitignore: 2" in views.answer(result)
    assert "Did you mean gpt2" in views.answer(result)
    assert counted(page, field="title, text").frame["tokens"].tolist() == [7, 7]
    assert page.call("file", name="b.parquet") == {"text": "a", "corpus": True}
    assert "choose one of text, title under Field" in views.answer(counted(page, field="body"))
    with pytest.raises(ExplorerError, match="no longer on the server"):
        page.call("file", name="../app.py")


def test_a_data_set_of_chats_is_told_from_a_repository():
    page, chats = Page("gpt2"), lines([chat("a")]).encode()
    code = {f"{n}.py": b"x = 1\n" * 99 for n in range(3)}
    for files, expected in [
        ({"a.jsonl": b"oops\n" + chats, "README.md": b"x" * 999}, True),
        ({"a.json": json.dumps([{"instruction": "a", "output": "b"}]).encode()}, True),
        ({"a.jsonl": b'{"text": "a"}'}, False),
        ({**code, "tests/a.jsonl": chats}, False),
    ]:
        assert (results.records_in(counted(page, files).corpus.path) == "chats") == expected


def test_in_public_a_data_set_is_read_in_a_worker(monkeypatch):
    monkeypatch.setenv("EXPLORER_PUBLIC", "1")
    monkeypatch.setattr(uploaded_files, "count_specs", None)
    result = counted(Page("demo-fim-bpe"), {"a.jsonl": b'{"text": "a"}\noops'})
    assert (result.frame["documents"].tolist(), result.bad_rows) == ([1], 1)


def test_the_audit_uses_an_edited_template():
    page = Page("demo-fim-bpe", "gpt2")
    counted(page, {"a.jsonl": lines([chat("Yes.", "Is it?")]).encode()})
    template = "{% for m in messages %}{{ m.content }}<|endoftext|>{% endfor %}"
    page.call("set_templates", templates={"gpt2": template})
    assert likeliest_model(page.visitor, page.tokenizers) == "gpt2"
    ids = references.ids("gpt2", "Is it?<|endoftext|>Yes.<|endoftext|>")
    assert results.audit(page.visitor, "gpt2").frame["tokens"].tolist() == [len(ids)]
