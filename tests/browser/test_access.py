import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


def serious(app):
    context = {"include": [[".tx"], ["#editor"], [".js-plotly-plot"], ["#tabs > .tab-wrapper"]]}
    violations = (
        Axe().run(app.page, context, {"resultTypes": ["violations"]}).response["violations"]
    )
    grave = [v for v in violations if v["impact"] in ("serious", "critical")]
    return [(v["id"], n["html"][:200], n["failureSummary"]) for v in grave for n in v["nodes"][:3]]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(visit, scheme):
    app = visit("gpt2", "t5", color_scheme=scheme)
    app.column(0, "[data-id='12589']").click()
    expect(app.page.locator("#findings details").first).to_be_visible()
    expect(app.page.locator(".tree")).to_be_visible()
    assert serious(app) == []
    app.page.get_by_label("differences only").check()
    for mode in ("Text", "Ids", "Chat"):
        app.page.get_by_role("radio", name=mode).check()
        assert serious(app) == []
    for dialog in ("+ tokenizer", "+ your own", "Share"):
        app.press(dialog)
        assert serious(app) == []
        app.page.keyboard.press("Escape")
    ready = {
        "Files": ".totals",
        "Doctor": "[data-report=t5] .note",
        "Vocabulary": ".tall",
        "Learn": "button.card",
    }
    for tab, selector in {**ready, "Train": "[data-drop=train]"}.items():
        app.tab(tab)
        expect(app.page.locator(selector).first).to_be_visible()
        # A table's rows are all alike, and axe is slow on hundreds of them.
        app.page.evaluate("document.querySelectorAll('tr:nth-child(n+7)').forEach(r => r.remove())")
        assert serious(app) == []


def test_the_keyboard_reaches_a_token_and_is_never_trapped(visit):
    app, reached = visit("gpt2"), []
    while "grid" not in reached and len(reached) < 40:
        app.page.keyboard.press("Tab")
        reached.append(app.page.evaluate("document.activeElement.id"))
    assert "grid" in reached
    for key in ("ArrowRight", "ArrowDown"):
        app.page.keyboard.press(key)
    expect(app.page.locator("#rows > :nth-child(2) .chosen")).to_be_visible()


def test_a_phone_needs_no_sideways_scrolling_of_the_page(visit):
    app = visit(viewport={"width": 390, "height": 800})
    assert app.page.evaluate("document.documentElement.scrollWidth") == 390
