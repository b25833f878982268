import random
import tomllib

import pytest
from playwright.sync_api import expect

import explorer
from explorer.web.core.calls import EXAMPLES
from tests import references
from tests.cases import CASES
from tests.references import DEFAULTS


def test_it_opens_coloured_and_fits_the_window(visit):
    app = visit()
    text = tomllib.loads(EXAMPLES.read_text("utf-8"))["examples"][0]["text"]
    app.expect_counts(text)
    for column, name in enumerate(DEFAULTS):
        assert app.ids(column) == references.ids(name, text)
    for kind in ("special", "byte", "partial"):
        expect(app.page.locator(f"[data-kind={kind}][data-id]").first).to_be_in_viewport()
    expect(app.head("o200k_base")).to_contain_text("lowest")
    assert not app.page.evaluate("performance.getEntries().some(e => /plotly/i.test(e.name))")


def test_a_real_file_of_2000_lines(visit):
    text = "".join((references.STDLIB / "argparse.py").read_text().splitlines(True)[:2000])
    app = visit()
    app.paste(text)
    app.expect_counts(text)
    expect(app.page.locator("#rows .line", has_text="2000")).to_be_in_viewport()
    app.page.keyboard.press("ControlOrMeta+Home")
    expect(app.page.locator("#rows .line").first).to_have_text("1")


@pytest.mark.parametrize("one_line", [False, True])
def test_a_megabyte_scrolls_with_few_elements(visit, one_line):
    text = references.real_code(1_000_000)
    text = text.replace("\n", " ") if one_line else text
    app = visit()
    app.paste(text + " THE END")
    app.expect_counts(text + " THE END")
    for share in (0, 0.5, 1):
        before = app.ids(1)
        app.page.evaluate("share => { grid.scrollTop = share * grid.scrollHeight }", share)
        app.until(lambda before=before: app.ids(1) != before)
        assert app.elements() < 5000
    expect(app.column(1, ".t").last).to_have_text(" END")
    expect(app.column(1, ".t").last).to_be_in_viewport()


def test_too_much_is_refused_and_kept(visit):
    app = visit("gpt2")
    app.paste("abcdefg\n" * 700_000)
    expect(app.page.locator("#notices")).to_contain_text("over the limit of 5 MB")
    expect(app.page.locator("#editor")).to_contain_text("abcdefg")
    assert app.page.locator("[data-count]").count() == 0
    app.paste("ok")
    app.expect_count("gpt2", 1)


def test_a_late_reply_never_wins(visit):
    app, held = visit("gpt2"), []
    app.page.route("**/view.json", lambda route: held.append(route))
    app.paste("old")
    app.until(lambda: held)
    app.paste("the newer text")
    expect(app.count("gpt2")).to_have_text("…")
    held.pop().continue_()
    app.until(lambda: held)
    assert app.count("gpt2").get_attribute("data-count") is None
    held.pop().continue_()
    app.expect_count("gpt2", 3)


def test_whatever_is_done_the_page_settles_on_the_librarys_tokens(visit):
    chance, app = random.Random(1), visit()
    text = references.real_code(30_000) + "1234567890" * 300
    caret, bos_eos, keyboard = len(text), False, app.page.keyboard
    app.paste(text)
    for step in range(1, 41):
        action = chance.choice(["type", "paste", "delete", "jump", "scroll", "switch"])
        app.page.locator(".cm-content").focus()
        if action in ("type", "paste"):
            added = "".join(chance.choices("ab 1(_", k=4))
            if action == "type":
                keyboard.type(added)
            else:
                added = (
                    references.random_texts(1, step)[1].replace("\r", "") * chance.choice([1, 80])
                    + "."
                )
                app.paste(added, everything=False)
            text, caret = text[:caret] + added + text[caret:], caret + len(added)
        elif action == "delete" and caret and text[caret - 1] in "ab1(_.":
            keyboard.press("Backspace")
            text, caret = text[: caret - 1] + text[caret:], caret - 1
        elif action == "jump":
            caret = chance.choice([0, len(text)])
            keyboard.press("ControlOrMeta+End" if caret else "ControlOrMeta+Home")
        elif action == "scroll":
            app.page.evaluate(
                "share => { grid.scrollTop = share * grid.scrollHeight }", chance.random()
            )
        elif action == "switch":
            bos_eos = not bos_eos
            app.page.get_by_label("add BOS/EOS").set_checked(bos_eos)
        if step % 10 == 0:
            for column, name in enumerate(DEFAULTS):
                before, after = explorer.load(name).wrapping() if bos_eos else ([], [])
                ids = [*before, *references.ids(name, text), *after]
                app.expect_count(name, len(ids))
                assert str(app.ids(column))[1:-1] in str(ids)
                assert app.ids(column)


def test_hover_click_and_arrow_keys(visit):
    app = visit("gpt2", "smollm2")
    app.paste("é lowest\r\n    x\r\n")
    app.expect_counts("é lowest\r\n    x\r\n", ["gpt2", "smollm2"])
    app.column(1, ".continued").hover()
    expect(app.column(1, ".lit")).to_have_count(2)
    expect(app.column(0, ".lit")).to_have_count(5)
    app.column(0, "[data-id='9016']").click()
    inspector = app.page.locator("#inspector")
    for fact in ("9016", "20 6C 6F 77 65 73 74", "U+006C", "text", "Merge 6 of 6, rank 9,016"):
        expect(inspector).to_contain_text(fact)
    app.press("Play")
    expect(inspector.get_by_text("Merge 2 of 6")).to_be_visible()
    app.page.locator("#grid").focus()
    for key, words in (
        ("ArrowLeft", "Token 1 of"),
        ("Shift+ArrowRight", "in smollm2"),
        ("ArrowRight", "lowest"),
    ):
        app.page.keyboard.press(key)
        expect(inspector).to_contain_text(words)
    app.page.locator(".cm-content").focus()
    app.page.keyboard.type("!")
    expect(app.page.locator(".cm-line").first).to_have_text("é!")


def test_jumping_to_the_next_of_a_kind_and_copying_ids(visit):
    app = visit("gpt2", permissions=["clipboard-read", "clipboard-write"])
    text = "a\n" * 500 + "<|endoftext|>" + "b\n" * 500
    app.paste(text)
    app.press("1 special")
    expect(app.column(0, "[data-kind=special].chosen")).to_be_in_viewport()
    app.page.get_by_label("ids", exact=True).check()
    app.press("copy ids")
    expect(app.page.locator("#notices")).to_contain_text("clipboard")
    assert app.page.evaluate("navigator.clipboard.readText()") == str(references.ids("gpt2", text))


@pytest.mark.parametrize("number", [0, 1, 2, 3, 4, 6, 7, 8, 10, 11])
def test_a_case_is_drawn_as_it_must_be(visit, number):
    case = CASES[number]
    app = visit("demo-fim-bpe")
    app.press("+ tokenizer")
    app.page.get_by_label("Search tokenizers").fill(case["tokenizer"])
    app.page.keyboard.press("Enter")
    app.paste(case["text"])
    app.page.get_by_label("add BOS/EOS").set_checked(case["bos_eos"])
    app.expect_count(case["tokenizer"], len(case["ids"]))
    assert app.ids(1) == case["ids"]
    assert "\ufffd" not in app.page.locator("#grid").inner_text()

    def texts(selector):
        return app.column(1, selector).all_text_contents()

    findings = app.page.locator("#findings")
    if number == 0:
        assert (texts(".glyph"), texts("[data-kind=partial]")) == (
            [" 🦊"],
            ["20 F0 9F", "A6", "8A"],
        )
    elif number == 1:
        assert "".join(texts(":is(.glyph, .t:not(.hex))")) == case["text"]
    elif number == 2:
        assert (texts(".inserted"), texts(".t")[1]) == (["▁"], "猫")
    elif number == 3:
        findings.get_by_text("A space is inserted after </s>").click()
        expect(findings.locator("dd").last).to_have_text("left</s> right")
    elif number == 4:
        expect(findings).to_contain_text("two BOS tokens")
    elif number == 6:
        app.page.get_by_label("typed specials").select_option("text")
        app.expect_count("cl100k_base", 8)
        assert app.ids(1) == [9684, 83739, 8862, 728, 428, 91, 29, 733]
    elif number == 7:
        expect(app.column(1, ".flagged")).to_have_count(12)
    elif number == 8:
        assert texts("[data-kind=special]") == ["<|im_end|>"]
    elif number == 10:
        assert texts(".dropped") == ["", "\t", " "]
        expect(app.head(case["tokenizer"])).to_contain_text("loses text")
        expect(app.head(case["tokenizer"])).not_to_contain_text("lowest")
    else:
        assert texts("[data-kind=unknown]") == ["{", "}"]


def test_a_bad_name_fails_in_its_own_column(visit):
    app = visit("gpt2", "cl100k_bsae")
    expect(app.head("cl100k_bsae")).to_contain_text("Did you mean cl100k_base")
    app.page.get_by_label("add BOS/EOS").check()
    expect(app.head("gpt2")).to_contain_text("no BOS or EOS to add")


def test_differences_only(visit):
    app = visit("gpt2", "gpt2-digits")
    app.paste("a b\nx=1234567\ny=7654321")
    app.page.get_by_label("differences only").check()
    expect(app.head("gpt2-digits")).to_contain_text("first differ from gpt2 at token 7, line 2")
    expect(app.page.locator("#agreement")).to_contain_text("of boundaries agree; they differ in 2")
    assert app.column(0, ".t:not(.alike)").all_text_contents()[:2] == ["45", "67"]
    app.press("Next difference")
    expect(app.column(1, ".lit")).to_have_text(["456", "7"])
