"""The editor changes only what was typed."""

import random
import re

from tests import references
from tests.browser.driver import expect
from tests.browser.editor_model import Model

FILES = ["\ufeffa = (1)\r\n    b\r\n", "a\r\nb\nc\rd\0é\r\n🦊", "if x:\n  [y]\n\n"]
MOVES = ["ArrowLeft", "ArrowRight", "ArrowRight", "Shift+ArrowRight", "End", "ControlOrMeta+Home"]
TYPING = [*" x({\"'", "Enter", "Tab", "Backspace", "Delete"]
CLIPBOARD = [f"ControlOrMeta+{key}" for key in "acxvv"]
UNDO, REDO = "ControlOrMeta+z", "ControlOrMeta+Shift+Z"
# What CodeMirror binds to moving lines, indenting, commenting, completing and so on.
CODE_KEYS = [
    *("Alt+ArrowUp", "Alt+ArrowDown", "Shift+Alt+ArrowDown", "Shift+Alt+A", "Control+Space"),
    *(f"Control+{key}" for key in ("]", "[", "/", "Enter", "Shift+K", "Alt+\\", "b", "i", "u")),
]
DROP = """(target, bytes) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.txt"));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class Editor:
    def __init__(self, app):
        self.app, self.page = app, app.page
        self.module = app.page.evaluate_handle(
            "import('./gradio_api/explorer/static/editor/editor.js')"
        )

    def read(self):
        """The bytes that are counted as text, the caret's offset, and the line ends."""
        data, caret, ends = self.module.evaluate("e => [[...e.bytes()], e.caret(), e.lineEnds()]")
        return bytes(data).decode(), caret, ends

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.read()[0]

    def open(self, text, dropped=False):
        if dropped:
            self.page.locator(".cm-content").evaluate(DROP, list(text.encode()))
        else:
            file = {"name": "a.txt", "mimeType": "", "buffer": text.encode()}
            self.page.locator("#open-file").set_input_files(file)
        self.app.until(lambda: self.read()[0] == text)
        self.page.locator(".cm-content").focus()


def test_the_editor_changes_only_what_was_typed(visit):
    editor = Editor(visit("gpt2"))
    markup_is_counted_as_typed(editor)
    files_keep_every_byte(editor)
    lines_and_whole_texts_survive_the_clipboard(editor)
    no_key_does_more_than_it_says(editor)
    typing_acts_on_the_selection_shown(editor)
    it_can_be_left_and_resized(editor)
    random_walk(editor, random.Random(12), steps=80)


def markup_is_counted_as_typed(editor):
    app, typed = editor.app, 'f("<img src=x onerror=alert(1)>[{{7*7}}${1}'
    app.paste("x")
    app.page.keyboard.type(typed)
    app.expect_counts("x" + typed, ["gpt2"])
    expect(app.column(0)).to_have_text(["x" + typed])
    assert app.page.locator("#rows img").count() == 0


def files_keep_every_byte(editor):
    app = editor.app
    for text, ends, dropped in [
        ("\ufeffa\r\nb\r\n", "crlf", False),
        ("a\r\nb\nc\rd\0\u202ee", "mixed", True),
        ("a\n", "lf", False),
    ]:
        before = editor.read()[0]
        editor.open(text, dropped)
        app.expect_counts(text, ["gpt2"])
        expect(app.page.locator("#line-ends")).to_have_value(ends)
        expect(app.column(0, ".unseen")).to_have_count(len(re.findall("[\ufeff\r\0\u202e]", text)))
        assert editor.press("z", UNDO) == text
        assert editor.press(UNDO) == before
        typed = text + " z" + ("\r\n" if ends == "crlf" else "\n")
        assert editor.press(REDO, "ControlOrMeta+End", " ", "z", "Enter") == typed
        app.expect_counts(typed, ["gpt2"])
        assert app.ids(0) == references.ids("gpt2", typed)
    app.page.locator("#line-ends").select_option("crlf")
    assert editor.read()[0] == "a\r\n z\r\n"
    app.page.locator(".cm-content").focus()
    assert editor.press(UNDO) == "a\n z\n"
    expect(app.page.locator("#line-ends")).to_have_value("lf")


def lines_and_whole_texts_survive_the_clipboard(editor):
    text, cut, paste = "one\r\ntwo\nthree", "ControlOrMeta+x", "ControlOrMeta+v"
    editor.open(text)
    assert editor.press("ControlOrMeta+a", cut) == ""
    assert editor.press(paste) == text
    assert editor.press("ControlOrMeta+Home", "ArrowRight", cut) == "two\nthree"
    assert editor.press(paste) == text
    assert editor.press("ControlOrMeta+End", cut, "ControlOrMeta+Home", paste) == (
        "three\r\none\r\ntwo\n"
    )
    assert editor.press("End", "End", "!") == "three\r\none!\r\ntwo\n"
    editor.page.locator(".cm-line").first.click()
    assert editor.press("?") == "three?\r\none!\r\ntwo\n"
    assert editor.press("ArrowDown", "Control+Delete") == "three?\r\none!two\n"
    assert editor.press("Home", "Control+Backspace") == "three?one!two\n"


def no_key_does_more_than_it_says(editor):
    editor.open("a\n    ()\nb")
    assert editor.press("ArrowDown", "End", "ArrowLeft", *CODE_KEYS) == "a\n    ()\nb"
    assert editor.press("Backspace") == "a\n    )\nb"
    assert editor.press("Backspace") == "a\n   )\nb"
    assert editor.press("Enter", "Tab") == "a\n   \n\t)\nb"
    editor.open("a\r\nb\r\nc\r\n")
    assert editor.press("ArrowDown", "Shift+ArrowDown", "x") == "a\r\nxc\r\n"
    editor.press("End")
    editor.page.keyboard.insert_text("1\n2")
    assert editor.read()[0] == "a\r\nxc1\n2\r\n"


def typing_acts_on_the_selection_shown(editor):
    editor.open("é lowest\r\n")
    # All in one task, so that no timer of CodeMirror's can come between.
    editor.module.evaluate(
        """editor => {
            const content = document.querySelector(".cm-content");
            content.blur();
            editor.select(2, 9);
            content.focus();
            document.execCommand("insertText", false, "!");
        }"""
    )
    assert editor.read()[0] == "é!\r\n"


def it_can_be_left_and_resized(editor):
    page, text = editor.page, editor.read()[0]
    expect(page.get_by_text("To leave, press Escape, then Tab")).to_be_visible()
    assert editor.press("Escape", "Tab") == text
    expect(page.locator(".cm-content")).not_to_be_focused()
    box = page.locator(".cm-scroller").bounding_box()
    right, bottom = box["x"] + box["width"] - 4, box["y"] + box["height"] - 4
    page.mouse.move(right, bottom)
    page.mouse.down()
    page.mouse.move(right, bottom + 100)
    page.mouse.up()
    assert page.locator(".cm-scroller").bounding_box()["height"] == box["height"] + 100


def random_walk(editor, chance, steps):
    editor.open(FILES[0])
    model = Model(FILES[0])
    model.press("ControlOrMeta+c")
    editor.press("ControlOrMeta+c")
    # The texts that undo may return to, each with whether it may pass over it, as in a typed word.
    past = []
    for _ in range(steps):
        before = model.text
        step = chance.choice([*MOVES, *MOVES, *TYPING, *CLIPBOARD, UNDO, UNDO, "open", "paste"])
        if step == UNDO and past:
            undo(editor, model, past)
            continue
        if step == "open":
            model.open(chance.choice([text for text in FILES if text != before]))
            editor.open(model.text, dropped=chance.random() < 0.5)
        elif step == "paste":
            pasted = chance.choice(["p\r\nq", "p\nq\n", "\r", "é🦊"])
            model.type(pasted)
            editor.app.paste(pasted, everything=False)
        elif step != UNDO:
            # Else the same text could replace itself, a step that undo takes and nobody sees.
            if step == "ControlOrMeta+v" and model.text[model.start : model.end] == model.clipboard:
                continue
            model.press(step)
            editor.press(step)
        caret = len(model.text[: model.end].encode())
        assert editor.read() == (model.text, caret, model.line_ends()), (step, before)
        if model.text != before:
            past.append((before, step in TYPING))
    editor.app.expect_counts(model.text, ["gpt2"])


def undo(editor, model, past):
    undone = editor.press(UNDO)
    assert editor.press(REDO) == model.text
    assert editor.press(UNDO, "ControlOrMeta+Home") == undone
    earlier, typed = past.pop()
    while earlier != undone:
        assert typed, (earlier, undone)
        earlier, typed = past.pop()
    model.open(undone)
