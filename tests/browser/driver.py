"""The page, used as a person would use it."""

from contextlib import suppress

from playwright import sync_api
from playwright.sync_api import Page

from tests import references

READ_ROWS = """column => [...document.querySelectorAll("#rows > *")].map(row => ({
    line: row.children[0].textContent,
    ids: [...row.children[column + 1].querySelectorAll("[data-id]")].map(t => Number(t.dataset.id)),
}))"""


class expect:
    """Playwright's `expect`, in short tries. In one long try it would look only twice a second."""

    def __init__(self, target):
        self._assertions = sync_api.expect(target)

    def __getattr__(self, name):
        assertion = getattr(self._assertions, name)

        def check(*args, **options):
            for _ in range(12):
                with suppress(AssertionError):
                    return assertion(*args, timeout=2400, **options)
            return assertion(*args, **options)

        return check


class Explorer:
    def __init__(self, page: Page) -> None:
        self.page = page

    def count(self, name):
        return self.page.locator(f'[data-testid=token-count][data-tokenizer="{name}"]')

    def head(self, name):
        return self.page.locator(".head", has=self.count(name))

    def column(self, number, selector=""):
        return self.page.locator(f"#rows .cell:nth-child({number + 2}) {selector}")

    def rows(self, number):
        return self.page.evaluate(READ_ROWS, number)

    def ids(self, number):
        return [id_ for row in self.rows(number) for id_ in row["ids"]]

    def expect_count(self, name, count):
        expect(self.count(name)).to_have_attribute("data-count", str(count))

    def expect_counts(self, text, names=references.DEFAULTS):
        for name in names:
            self.expect_count(name, len(references.ids(name, text)))

    def paste(self, text, everything=True):
        if everything:
            self.page.get_by_test_id("editor").click()
            self.page.keyboard.press("ControlOrMeta+a")
        self.page.evaluate(
            """text => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                const options = {clipboardData, bubbles: true, cancelable: true};
                const editor = document.querySelector("#editor .cm-content");
                editor.dispatchEvent(new ClipboardEvent("paste", options));
            }""",
            text,
        )

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).filter(visible=True).first.click()

    def drop(self, locator, name, text):
        script = """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }"""
        transfer = self.page.evaluate_handle(script, [name, text])
        locator.dispatch_event("drop", {"dataTransfer": transfer})

    def drag(self, selector, path):
        """Drops a file or folder from the disk, as the desktop would."""
        box = self.page.locator(selector).bounding_box()
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            event = {"type": kind, "x": box["x"] + 10, "y": box["y"] + 10, "data": data}
            session.send("Input.dispatchDragEvent", event)

    def add_own(self, *paths):
        self.press("+ your own")
        self.page.locator("#own input[multiple]").set_input_files(paths)

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return download.value.path()

    def until(self, condition):
        for _ in range(2000):
            if condition():
                return
            self.page.wait_for_timeout(20)
        raise AssertionError("The page never got there.")

    def elements(self):
        return self.page.evaluate("document.querySelectorAll('*').length")
