import csv
import json
import shutil

from playwright.sync_api import expect

from explorer.counting.files import SAMPLES
from tests import references
from tests.loading.test_files import written


def click_middle(app, locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    app.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    app.page.wait_for_timeout(200)
    app.page.mouse.down()
    app.page.mouse.up()


def test_files_opens_on_a_bar_chart_and_a_click_leads_to_the_tokens(visit):
    app = visit()
    app.tab("Files")
    bars = app.page.locator("#files-chart svg .bars .point")
    expect(bars).to_have_count(22 * 4)
    expect(app.page.locator(".verdict")).to_contain_text("o200k_base is the cheapest on 22 files")
    click_middle(app, bars.nth(22))
    app.expect_counts((SAMPLES / "prose" / "hindi.txt").read_text("utf-8"))
    app.tab("Files")
    for chart, title in {
        "Against a baseline": "compared with o200k_base",
        "Context window": "against the context window",
        "Spent on": "spent on",
        "Treemap": "Where the tokens",
    }.items():
        app.page.get_by_label(chart).check()
        expect(app.page.locator("#files-chart .gtitle")).to_contain_text(title)
    click_middle(app, app.page.locator("#files-chart .slice", has_text="weather.json"))
    app.expect_counts((SAMPLES / "data" / "weather.json").read_text("utf-8"))


def test_a_zip_is_counted_and_exported(visit, tmp_path):
    files = {"=<b>{{7*7}}${1}.py": "\ufeffa = 1\r\n", "logo.png": b"\x89PNG\0", "src/b.py": "b"}
    app = visit("gpt2", "bert")
    app.tab("Files")
    packed = shutil.make_archive(tmp_path / "repo", "zip", written(tmp_path / "in", files))
    app.page.locator("[data-drop=files] input[multiple]").set_input_files(packed)
    expect(app.page.locator(".verdict")).to_contain_text(
        "for 2 files; not ranked, for losing text: bert"
    )
    expect(app.page.locator(".skipped")).to_have_text("logo.png: binary")
    expect(app.page.locator("#files-chart .xtick").first).to_have_text("=<b>{{7*7}}${1}.py")
    rows = list(csv.DictReader(app.download("Export CSV").read_text("utf-8-sig").splitlines()))
    assert rows[0]["file"] == "'=<b>{{7*7}}${1}.py"
    assert int(rows[0]["tokens"]) == len(references.ids("gpt2", "\ufeffa = 1\r\n"))
    assert len(json.loads(app.download("Export JSON").read_text())) == 4
    app.press("=<b>{{7*7}}${1}.py")
    app.expect_counts("\ufeffa = 1\r\n", ["gpt2"])


def test_a_long_count_shows_progress_and_can_be_cancelled(visit, tmp_path):
    written(tmp_path, {f"{n}.py": references.real_code(900_000) for n in range(60)})
    app = visit("smollm2")
    app.tab("Files")
    app.page.locator("[data-drop=files] input[webkitdirectory]").set_input_files(tmp_path)
    expect(app.page.locator(".progress")).to_contain_text("of 60 files")
    app.tab("Explore")
    app.paste("still typing")
    app.expect_count("smollm2", 2)
    app.tab("Files")
    app.press("Cancel")
    expect(app.page.get_by_text("Cancelled.")).to_be_visible()
    app.press("Back to the samples")
    expect(app.page.locator(".verdict")).to_contain_text("22 files")


def test_the_plot_file_works_offline(visit, cli, tmp_path):
    assert cli("count", "-t", "gpt2", "-t", "bert", SAMPLES, "--plot", tmp_path / "p.html")[0] == 0
    app = visit(url=(tmp_path / "p.html").as_uri(), ready=".main-svg")
    expect(app.page.locator(".gtitle")).to_have_count(6)
