import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser.driver import expect

PARTS = {"include": [[".tx"], ["#editor"], ["#tabs > .tab-wrapper"]]}
# Only the violations come back: the rest of axe's report is large.
RUN = "async ([parts, options]) => (await axe.run(parts, options)).violations"


def serious(app, parts, **options):
    options |= {"resultTypes": ["violations"], "preload": False}
    violations = app.page.evaluate(RUN, [parts, options])
    grave = [v for v in violations if v["impact"] in ("serious", "critical")]
    return [(v["id"], n["html"][:200], n["failureSummary"]) for v in grave for n in v["nodes"][:3]]


def serious_in_light_and_dark(app, parts=PARTS):
    found = serious(app, parts)
    app.page.evaluate("document.body.classList.add('dark')")
    # The second time, only colours differ.
    found += serious(app, parts, runOnly=["color-contrast", "link-in-text-block"])
    app.page.evaluate("document.body.classList.remove('dark')")
    return found


@pytest.mark.slow
def test_the_page_serves_a_keyboard_a_screen_reader_and_a_phone(visit):
    app = visit("gpt2", "t5")
    app.page.add_style_tag(content="* { transition: none !important }")
    the_keyboard_reaches_a_token_and_is_never_trapped(app)
    a_phone_scrolls_only_the_grid_sideways(app)
    axe_finds_nothing_serious(app)


def the_keyboard_reaches_a_token_and_is_never_trapped(app):
    reached = []
    while "grid" not in reached and len(reached) < 50:
        # In the editor, Tab types a tab unless Escape came before it.
        app.page.keyboard.press("Escape")
        app.page.keyboard.press("Tab")
        reached.append(app.page.evaluate("document.activeElement.id"))
    assert "grid" in reached
    for key in ("ArrowRight", "ArrowDown"):
        app.page.keyboard.press(key)
    expect(app.page.locator("#rows > :nth-child(2) .chosen")).to_be_visible()


def axe_finds_nothing_serious(app):
    app.page.evaluate(Axe().axe_script)
    app.column(0, "[data-id='12589']").click()
    expect(app.page.locator("#findings details").first).to_be_visible()
    expect(app.page.locator(".tree")).to_be_visible()
    assert serious_in_light_and_dark(app) == []
    app.page.get_by_label("differences only").check()
    # axe is slow on many tokens, and it has seen every look of them.
    app.paste("x=1234567 {é}")
    workspace = {"include": ["#workspace"], "exclude": ["#key"]}
    for mode in ("Ids", "Chat", "Two texts", "Text"):
        app.page.get_by_role("radio", name=mode, exact=True).check()
        assert serious_in_light_and_dark(app, workspace) == []
    for dialog in ("+ tokenizer", "+ your own", "Share"):
        app.press(dialog)
        assert serious_in_light_and_dark(app, "dialog[open]") == []
        app.page.keyboard.press("Escape")
    app.press("Remove gpt2")
    ready = {
        "Files": ".totals",
        "Doctor": "[data-report=t5] .note",
        "Vocabulary": ".tall",
        "Learn": "button.card",
    }
    for tab, selector in {**ready, "Train": "[data-drop=train]"}.items():
        app.tab(tab)
        expect(app.page.locator(selector).first).to_be_visible()
        # Gradio shows a placeholder in place of a chart until it has loaded Plotly.
        charts = {"Files": 1, "Vocabulary": 2}.get(tab, 0)
        expect(app.page.locator(".gtitle")).to_have_count(charts)
        # A table's rows are all alike, and axe is slow on hundreds of them.
        app.page.evaluate("document.querySelectorAll('tr:nth-child(n+7)').forEach(r => r.remove())")
        assert serious_in_light_and_dark(app, f".tabitem:has({selector})") == []
        # axe indexes every element of the page on each run, hidden or not.
        app.page.locator(f".tabitem:has({selector})").evaluate("tab => tab.remove()")


def a_phone_scrolls_only_the_grid_sideways(app):
    app.page.keyboard.press("Escape")
    usual = app.page.viewport_size
    app.page.set_viewport_size({"width": 340, "height": 800})
    app.until(lambda: app.page.evaluate("document.documentElement.scrollWidth") == 340)
    assert app.page.evaluate("grid.scrollLeft = 1000, grid.scrollLeft") > 0
    line, grid = (app.page.locator(name).first.bounding_box() for name in ("#rows .line", "#grid"))
    assert line["x"] >= grid["x"]
    app.page.set_viewport_size(usual)
