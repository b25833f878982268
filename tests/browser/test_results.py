"""A result belongs to its inputs, however slow the uploads and replies are."""

import shutil
import sys
from contextlib import contextmanager, suppress

from playwright.sync_api import Error

from tests.browser.driver import Explorer, expect
from tests.loading.test_files import written
from tests.serving import Server

CLASS = (
    "class Tok:\n"
    "    decode = lambda self, ids: bytes(ids).decode(errors='replace')\n"
    "    encode = lambda self, text: list(text.encode())"
)


@contextmanager
def delayed(app, url):
    """Holds back the next request to this address until the block ends."""
    held = []
    app.page.route(url, lambda route: route.continue_() if held else held.append(route))
    yield lambda: app.until(lambda: held)
    with suppress(Error):  # The page has given it up.
        held[0].continue_()
    app.page.unroute(url)


def choose(app, tab, path):
    kind = "webkitdirectory" if path.is_dir() else "multiple"
    app.page.locator(f"[data-drop={tab}] input[{kind}]").set_input_files(path)


def test_an_upload_is_the_input_from_the_moment_it_is_chosen(visit, tmp_path):
    ignored = {f"node_modules/x/{n}.js": "x" for n in range(3)}
    own = {".gitignore": "node_modules/\n*.log", "a.py": "zq zq zq", "src/b.py": "b", "c.log": "c"}
    repo = written(tmp_path / "repo", own | ignored)
    small = written(tmp_path / "small", {"one.txt": "one"})
    shutil.make_archive(small, "zip", small)
    app = visit("demo-fim-bpe")
    page, outdated = app.page, app.page.locator("made-from:visible")
    verdict = page.locator("#files-result .verdict")

    app.tab("Files")
    expect(verdict).to_contain_text("22 files")
    with delayed(app, "**/upload/files") as sent:
        choose(app, "files", repo)
        sent()
        expect(outdated).to_contain_text("was for the sample files, under demo-fim-bpe")
        expect(page.locator("#files-table table").first).to_be_hidden()
        choose(app, "files", tmp_path / "small.zip")
        expect(page.get_by_text("In small.zip.")).to_be_visible()
    expect(page.locator("#files-table .listing > .table tbody tr")).to_have_count(1)
    app.drag("[data-drop=files]", repo)
    expect(page.get_by_text("In your 3 files in repo.")).to_be_visible()
    expect(page.locator(".ignored li")).to_have_text(["repo/c.log", "repo/node_modules/"])

    with page.expect_response("**/upload/train"):
        app.tab("Train")
    with delayed(app, "**/upload/train") as sent:
        choose(app, "train", repo)
        sent()
        app.press("Train")
        app.press("Cancel")
        expect(page.locator("#train-status")).to_have_text("Cancelled.")
        app.press("Train")
    report = page.get_by_text("Trained on your 3 files in repo.")
    expect(report).to_be_visible()
    expect(page.locator(".learned li").first).to_have_text("zq")
    app.press("Back to the samples")
    expect(report).to_be_hidden()
    page.get_by_label("Show it anyway").check()
    expect(report).to_be_visible()


def test_a_reload_reaches_every_tab(profile, tmp_path):
    (tmp_path / "mine.py").write_text(CLASS)
    name = f"{tmp_path}/mine.py:Tok"
    with Server([sys.executable, "-m", "explorer", "serve", "-t", name]) as server:
        first, second = (Explorer(profile.new_page()) for _ in range(2))
        for app in (first, second):
            app.page.goto(server.url)
            expect(app.count(name)).to_be_visible()
            app.paste("a")
            app.until(lambda app=app: app.ids(0) == [ord("a")])
        second.tab("Doctor")
        card = second.page.locator("[data-report] [data-status]")
        expect(card).to_contain_text("No problem")

        (tmp_path / "mine.py").write_text(CLASS.replace("text.encode()", "text.upper().encode()"))
        first.press("Reload")
        first.until(lambda: first.ids(0) == [ord("A")])
        second.page.evaluate("dispatchEvent(new Event('focus'))")
        fault = second.page.locator("[data-report] [data-code=round-trip]")
        expect(fault).to_be_visible()
        second.page.reload()
        second.tab("Doctor")
        expect(fault).to_be_visible()
        second.tab("Explore")
        expect(second.count(name)).to_be_visible()
        second.until(lambda: second.ids(0) == [ord("A")])
        for app in (first, second):
            app.page.close()
