"""Figures, HTML files and notebook views."""

import re
from xml.etree import ElementTree

import pytest

import explorer
from explorer.cli import main
from explorer.core import wording
from explorer.drawing.view import View
from explorer.tools.design import train
from tests import references
from tests.web.page import Page, plain

SVG = "{http://www.w3.org/2000/svg}"


def words(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_figure_holds_each_token_once_as_text_inside_its_frame():
    smollm2 = explorer.load("smollm2")
    for text in [*references.random_texts(60), "<&]]>\uffff\0", "word " * 200, ""]:
        result = smollm2.tokenize(text)
        root = ElementTree.fromstring(View({"<a>": result}, ids=True).file("svg"))
        ids = [one.text for one in root.iter(f"{SVG}text") if one.get("fill") == "#565d6b"]
        assert ids == list(map(str, result.ids.tolist()))
        for box in root.findall(f"{SVG}rect[@x]"):
            assert float(box.get("x")) + float(box.get("width")) < int(root.get("width")) < 1400
            assert int(box.get("y")) + int(box.get("height")) < int(root.get("height"))


def test_a_figure_has_only_the_legend_that_it_needs(tmp_path):
    explorer.show({"old": "gpt2", "new": "smollm2"}, "x = 12\n").save(tmp_path / "plain.SVG")
    assert words((tmp_path / "plain.SVG").read_text()) == [
        *("old: 4 tokens", "new: 6 tokens"),
        *("x", "·=", "·12", "↵"),
        *("x", "·=", "·", "1", "2", "↵"),
    ]
    view = explorer.show(["gpt2", "bert"], "a\n🦊")
    assert words(view.file("svg"))[-4:] == ["Key:", "partial", "? unknown", "dropped"]
    assert re.findall(r"</span> (\w+)</dt>", view.file("html")) == ["partial", "unknown", "dropped"]


def test_show_names_each_column_and_outlives_one_that_fails():
    with pytest.warns(UserWarning, match="gtp2"):
        view = explorer.show(["gpt2", "gtp2", "gpt2"], "<script>")
    assert list(view.titles()) == ["gpt2: 3 tokens", "gpt2 (2): 3 tokens"]
    assert "gtp2" in view._repr_html_()
    assert "<script" not in view._repr_html_()
    with pytest.raises(explorer.ExplorerError, match=r"neither \.svg nor \.html"):
        view.save("figure.png")
    with pytest.raises(explorer.ExplorerError, match="gtp2"):
        explorer.show("gtp2", "x")


def test_python_the_command_and_the_page_write_the_same_file(tmp_path):
    text, source = "a\tb\u200b 猫\n", tmp_path / "text.html"
    source.write_text(text, "utf-8")
    page, command = Page("gpt2", "bert").show(text), ["show", "-t", "gpt2", "-t", "bert", "--ids"]
    for form in ("svg", "html"):
        assert main([*command, str(source), "-o", str(tmp_path / f"out.{form}")]) == 0
        written = (tmp_path / f"out.{form}").read_text("utf-8")
        assert written == explorer.show(["gpt2", "bert"], text, ids=True).file(form)
        assert written == page.call("export", format=form, ids=True)["text"]
        assert not wording.INVISIBLE.search(written)
    assert main([*command, str(source), "-o", str(source)]) == 2
    assert source.read_text("utf-8") == text


def test_differences_have_notebook_views():
    regions = explorer.diff("gpt2", "smollm2", "x = 12")
    assert regions == [explorer.Region(3, 6, [" 12"], [" ", "1", "2"])]
    assert regions._repr_html_().count(' alike"') == 4
    shown = plain(explorer.diff_texts("gpt2", "<b> is 4", "<b> is  4")._repr_html_())
    assert "an extra space" in shown
    assert shown.endswith("the first text<b> is 4the second text<b> is  4")


def test_a_training_report_has_a_notebook_view():
    report = train.train(train.TrainingText.of_texts(["<a <a <a"]), train.settings(300))
    assert len(repr(report)) < 80
    assert "First merges <Vocabulary" in plain(report._repr_html_())
