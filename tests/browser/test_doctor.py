from tests.browser.driver import expect
from tests.loading.test_files import FIM


def test_comparing_two_columns(visit, tmp_path):
    app = visit("demo-fim-bpe", "demo-symbol-bpe")
    app.paste("my own text")
    app.tab("Doctor")
    outcome = app.page.locator("#comparison")
    expect(app.page.locator("#compare [name=new]")).to_have_value("demo-symbol-bpe")
    app.press("Compare")
    app.press("Cancel")
    expect(outcome).to_contain_text("Cancelled")

    app.press("Compare")
    outcome.locator("[data-code=encodes-differently] button").first.click()
    app.until(lambda: app.ids(0) != app.ids(1))
    expect(app.page.get_by_test_id("editor")).not_to_contain_text("my own text")
    app.press("Bring it back")
    expect(app.page.get_by_test_id("editor")).to_contain_text("my own text")

    (tmp_path / "mine.json").write_bytes(FIM)
    app.add_own(tmp_path / "mine.json")
    expect(app.count("mine.json")).to_be_visible()
    app.tab("Doctor")
    expect(app.page.locator("#compare [name=new]")).to_have_value("mine.json")
