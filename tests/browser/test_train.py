from playwright.sync_api import expect

import explorer


def test_a_trained_tokenizer_is_a_column_a_download_and_healthy(visit):
    app = visit("gpt2")
    app.tab("Train")
    app.page.get_by_label("Vocabulary size").fill("10")
    app.press("Train")
    expect(app.page.get_by_role("alert").filter(has_text="The size must be")).to_be_visible()
    app.page.get_by_label("Vocabulary size").fill("500")
    app.press("Train")
    expect(app.page.locator(".learned li")).to_have_count(500 - 261)
    expect(app.page.locator("#chips")).to_contain_text("trained-500")
    saved = explorer.load(app.download("Download tokenizer.json"))
    app.tab("Doctor")
    expect(app.page.locator("[data-report=trained-500]")).to_contain_text("No errors, 0 warnings")
    app.tab("Explore")
    app.paste("return the value")
    app.expect_count("trained-500", len(saved.tokenize("return the value")))
