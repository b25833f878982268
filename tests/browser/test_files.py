import csv
import json
import shutil

import pytest

from explorer.corpus.files import SAMPLES
from tests import references
from tests.browser.driver import expect
from tests.loading.test_files import written
from tests.tools.audit.test_data_set import chat, lines

NAMES = ("gpt2", "smollm2")


def click_middle(app, locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    app.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    app.until(app.page.locator("#files-chart .hovertext").count)
    app.page.mouse.down()
    app.page.mouse.up()


def give(app, path):
    app.page.locator("[data-drop=files] input[multiple]").set_input_files(path)


@pytest.mark.slow
def test_files_are_counted_audited_and_plotted(visit, cli, tmp_path):
    app = visit(*NAMES, size=(1280, 720))
    from_the_samples_to_a_zip_and_its_export(app, tmp_path)
    app.press("Remove gpt2")
    a_count_is_cancelled_and_a_data_set_audited(app, tmp_path)
    the_commands_plots_need_no_network(app, cli, tmp_path)


def from_the_samples_to_a_zip_and_its_export(app, tmp_path):
    app.tab("Files")
    bars, verdict = app.page.locator("#files-chart .bars .point"), app.page.locator(".verdict")
    expect(bars).to_have_count(22 * 2)
    expect(app.page.locator("#files-chart .xtick text:visible")).to_have_count(22)
    expect(verdict).to_contain_text("smollm2 is the cheapest on 22 files")
    click_middle(app, bars.first)
    first = app.page.locator("#files-table tbody button").first
    app.expect_counts((SAMPLES / first.text_content()).read_text("utf-8"), NAMES)
    app.tab("Files")
    app.press("file")
    expect(first).to_have_text("code/RateLimiter.java")
    app.page.get_by_label("Treemap").check()
    expect(app.page.locator("#files-chart .gtitle")).to_contain_text("Where the tokens")
    click_middle(app, app.page.locator("#files-chart .slice", has_text="weather.json"))
    app.expect_counts((SAMPLES / "data" / "weather.json").read_text("utf-8"), NAMES)

    name, text = "=<b>{{7*7}}${1}.py", "\ufeffa = 1\r\n"
    files = written(tmp_path / "in", {name: text, "logo.png": b"\x89PNG\0", "src/b.py": "b"})
    app.tab("Files")
    app.page.get_by_label("Counts", exact=True).check()
    give(app, shutil.make_archive(tmp_path / "repo", "zip", files))
    expect(verdict).to_contain_text("2 files")
    expect(app.page.locator(".skipped")).to_have_text("logo.png: binary")
    expect(app.page.locator("#files-chart .xtick", has_text=name)).to_be_visible()
    rows = list(csv.DictReader(app.download("Export CSV").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["file"], int(rows[0]["tokens"])) == (
        f"'{name}",
        len(references.ids("gpt2", text)),
    )
    assert len(json.loads(app.download("Export JSON").read_text())) == 4
    app.press(name)
    app.expect_counts(text, ["gpt2"])


def the_commands_plots_need_no_network(app, cli, tmp_path):
    files = tmp_path / "in"
    assert cli("count", "-t", "gpt2", files, "--syntax", "--plot", tmp_path / "p.html")[0] == 0
    app.page.context.set_offline(True)
    app.page.goto((tmp_path / "p.html").as_uri())
    expect(app.page.locator(".gtitle")).to_have_count(7)


def a_count_is_cancelled_and_a_data_set_audited(app, tmp_path):
    app.tab("Files")
    verdict = app.page.locator(".verdict")
    code = references.real_code(400_000)
    written(tmp_path / "long", {f"{n}.py": code for n in range(40)})
    app.page.locator("[data-drop=files] input[webkitdirectory]").set_input_files(tmp_path / "long")
    expect(app.page.locator(".progress")).to_contain_text("of 40 files")
    expect(app.page.locator("made-from:visible")).to_be_visible()
    app.tab("Explore")
    app.paste("still typing")
    app.expect_count("smollm2", 2)
    app.tab("Files")
    app.press("Cancel")
    expect(app.page.get_by_text("Cancelled.")).to_be_visible()

    give(app, written(tmp_path, {"a.jsonl": lines([chat("Yes."), chat("no " * 50)])}) / "a.jsonl")
    expect(verdict).to_have_text("No problem in 2 records.")
    expect(app.page.locator("made-from:visible")).to_have_count(0)
    app.add_own(references.DATA / "golden/fim-bpe/tokenizer.json")
    expect(app.page.locator("#chips li")).to_have_count(2)
    app.page.get_by_label("Limit, in tokens").fill("60")
    expect(verdict).to_have_text("1 of 2 records has an error.")
    expect(app.page.get_by_label("Model", exact=True)).to_have_value("smollm2")
    app.press("1 record")
    expect(app.page.locator("#files-table tbody tr")).to_have_count(1)
    tokens = app.page.locator("#files-table tbody td").nth(1).text_content()
    click_middle(app, app.page.locator("#files-chart .bars .point").last)
    app.expect_count("smollm2", tokens)
    expect(app.page.get_by_label("max length")).to_have_value("60")
    app.tab("Files")
    app.press("Back to the samples")
    expect(verdict).to_contain_text("22 files")
    # The first of these starts a count, and the second comes while it runs.
    app.page.get_by_label("Against syntax").check()
    expect(app.page.locator("made-from:visible")).to_be_visible()
    app.page.get_by_label("Spent on").check()
    expect(app.page.locator("made-from:visible")).to_have_count(0)
    expect(app.page.locator("#files-chart .gtitle")).to_contain_text("spent on")
