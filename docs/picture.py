"""Redraws the README's picture from the running page: python -m docs.picture

It is an SVG because a Hugging Face Space refuses a history with a binary file in it.
"""

from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests import machine
from tests.serving import Server

HERE = Path(__file__).parent

machine.fetch_vocabularies()
with Server() as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=machine.chromium(), args=machine.BROWSER_FLAGS
    )
    page = browser.new_page(viewport={"width": 1100, "height": 700})
    page.goto(f"{server.url}?t=o200k_base&t=gpt2&t=mistral-v3")
    expect(page.locator("[data-count]")).to_have_count(3, timeout=60_000)
    # The marks for spaces are drawn by CSS, and are not in the page's text.
    page.get_by_label("whitespace").uncheck()
    page.add_style_tag(content="#grid { height: auto !important }")
    page.add_script_tag(path=HERE / "picture.js")
    bottom = page.locator("#grid").evaluate("grid => grid.getBoundingClientRect().bottom")
    drawn = page.evaluate("height => picture(height)", round(bottom) + 4)
    (HERE / "page.svg").write_text(drawn, "utf-8")
