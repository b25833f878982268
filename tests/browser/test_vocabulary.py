from playwright.sync_api import expect


def test_vocabulary(visit):
    app = visit("gpt2", "p50k_base")
    app.tab("Vocabulary")
    expect(app.page.get_by_text("of the 50,257 tokens of gpt2")).to_be_visible()
    expect(app.page.locator(".gtitle")).to_have_text(
        ["Tokens by length in bytes", "Tokens by script"]
    )
    app.page.get_by_label("Compare with").click()
    app.page.get_by_role("option", name="p50k_base").click()
    expect(app.page.locator(".verdict")).to_contain_text(
        "0 are only in gpt2, and 24 only in p50k_base"
    )
    app.page.get_by_role("textbox", name="Search", exact=True).fill("SolidGoldMagikarp")
    app.press("Open token 43453")
    app.until(lambda: app.ids(0) == [43453])
