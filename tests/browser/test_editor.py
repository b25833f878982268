import re

import pytest
from playwright.sync_api import expect

from tests import references


def test_typing_is_counted_as_typed(visit):
    app, typed = visit(), 'f("<img src=x onerror=alert(1)>[{{7*7}}${1}'
    app.paste("x")
    app.page.keyboard.type(typed)
    app.expect_counts("x" + typed)
    expect(app.column(0)).to_have_text(["x" + typed])
    assert app.page.locator("#rows img").count() == 0


@pytest.mark.parametrize(
    ("text", "ends"),
    [("\ufeffa\r\nb\r\n", "crlf"), ("a\r\nb\nc\rd\0\u202ee", "mixed"), ("a\n", "lf")],
)
def test_a_file_keeps_every_byte(visit, text, ends):
    app = visit()
    app.page.locator("#open-file").set_input_files(
        {"name": "a", "mimeType": "", "buffer": text.encode()}
    )
    app.expect_counts(text)
    expect(app.page.locator("#line-ends")).to_have_value(ends)
    assert app.column(0, ".unseen").count() == len(re.findall("[\ufeff\r\0\u202e]", text))
    app.page.get_by_test_id("editor").click()
    app.page.keyboard.press("ControlOrMeta+End")
    app.page.keyboard.type(" z\n")
    typed = text + " z" + ("\r\n" if ends == "crlf" else "\n")
    app.expect_counts(typed)
    assert app.ids(1) == references.ids("gpt2", typed)
