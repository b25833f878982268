"""From a dropped folder to a finding, a recipe and a reload."""

import base64
import gzip
import json
import shutil
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from tests.browser.driver import expect
from tests.browser.test_saving import add_column, expect_columns
from tests.cases import source_of
from tests.loading.test_files import FIM, RANKS, written


def first_id(app, column):
    return app.column(column, "[data-id]").first.get_attribute("data-id")


@pytest.mark.slow
def test_ones_own_tokenizers(visit, server, tmp_path):
    cut = base64.urlsafe_b64encode(gzip.compress(json.dumps({"text": "hi"}).encode()))[:-9]
    app = visit(url=f"{server.url}?t=gpt2#v2.{cut.decode()}")
    page = app.page
    expect(page.locator("#notices")).to_contain_text("damaged")
    app.paste("ab")

    faulty = {
        "faulty/tokenizer.json": Path(source_of(5, tmp_path)).read_bytes(),
        "faulty/w.bin": "weights",
    }
    zips = [
        shutil.make_archive(tmp_path / name, "zip", written(tmp_path / name, files))
        for name, files in {"mine": {"r": RANKS}, "other": faulty}.items()
    ]
    app.add_own(*zips)
    expect_columns(app, "gpt2", "mine.zip", "faulty")
    expect(app.head("mine.zip")).to_contain_text('Assumed: pattern = "gpt2"')
    app.press("Change")
    recipe = page.locator("#recipe")
    expect(recipe).to_be_focused()
    good = recipe.input_value().replace('"gpt2"', "'.'")
    recipe.fill(good + "shfit = 1")
    app.press("Add this recipe")
    expect(page.locator("#recipe-status")).to_contain_text("line 5: shfit is not a recipe key")
    assert recipe.evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)") == "shfit = 1"
    # This fault is found in a worker, and the name in its message is no line number.
    recipe.fill(f"{good}bos = 'line 1'")
    app.press("Add this recipe")
    expect(page.locator("#recipe-status")).to_contain_text("not in the vocabulary")
    assert recipe.evaluate("e => e.value.slice(e.selectionStart)") == "bos = 'line 1'"
    recipe.fill(good)
    app.press("Add this recipe")
    app.until(lambda: first_id(app, 3) == "97")
    app.press("+ tokenizer")
    app.press("Edit mine.zip, edited")
    expect(recipe).to_be_focused()
    recipe.fill(f"{good}shift = 1")
    app.press("Save mine.zip, edited")
    app.until(lambda: first_id(app, 3) == "98")

    # Loose files are a column each, and with no room the default gives way.
    loose = written(tmp_path / "loose", {"vocab.txt": "[UNK]\nab\n", "tokenizer.json": FIM})
    app.add_own(loose / "vocab.txt", loose / "tokenizer.json")
    app.expect_count("vocab.txt", 1)
    first = Tokenizer.from_buffer(FIM).encode("ab", add_special_tokens=False).ids[0]
    expect(app.column(4, "[data-id]")).to_have_attribute("data-id", "1")
    expect(app.column(5, "[data-id]").first).to_have_attribute("data-id", str(first))
    app.press("+ your own")
    page.get_by_label("From the Hugging Face Hub").fill(
        "https://huggingface.co/FacebookAI/roberta-base/tree/main"
    )
    app.press("Load")
    app.expect_counts("ab", ["FacebookAI/roberta-base"])
    expect(page.locator("#notices")).to_contain_text("gpt2 made room for FacebookAI")

    app.press("Share")
    expect(page.locator("#share-warning")).to_contain_text(
        "vocab.txt, tokenizer.json cannot travel"
    )
    page.keyboard.press("Escape")
    # Each column starts a worker for a chat, and another after a reload.
    for name in ("mine.zip", "faulty", "tokenizer.json"):
        app.press(f"Remove {name}")

    # An edit of a template outlasts a detour, and goes with its tokenizer.
    page.get_by_label("Examples").select_option("Numbers")
    page.get_by_role("radio", name="Chat").check()
    page.get_by_text("Template", exact=True).click()
    page.get_by_label("Whose template").select_option("vocab.txt")
    page.get_by_label("Chat template").fill("ab ab ab")
    app.expect_count("vocab.txt", 3)
    app.press("Bring it back")
    expect(page.locator("#chips li", has=page.locator(".edited"))).to_contain_text("vocab.txt")
    app.press("+ tokenizer")
    app.press("Delete vocab.txt")
    app.press("Delete mine.zip, edited")
    expect(page.locator("#chips li")).to_have_count(1)
    expect(page.get_by_label("Undo deleting mine.zip, edited")).to_be_focused()
    uploads = []
    page.on("request", lambda sent: "/upload/" in sent.url and uploads.append(sent.url))
    page.keyboard.press("Enter")
    app.press("Undo deleting vocab.txt")
    app.expect_count("mine.zip, edited", 2)
    assert len(uploads) == 1  # To send the others again would drop their loaded weights.
    expect(page.locator("#chips li", has=page.locator(".edited"))).to_contain_text("vocab.txt")
    page.reload()
    app.expect_count("vocab.txt", 1)
    app.expect_count("mine.zip, edited", 2)
    app.expect_counts("ab", ["FacebookAI/roberta-base"])
    app.press("+ tokenizer")
    app.press("Delete vocab.txt")
    expect(page.locator("#chips li")).to_have_count(2)
    page.keyboard.press("Escape")
    app.add_own(loose / "vocab.txt")
    app.expect_count("vocab.txt", 1)
    expect(page.locator("#chips .edited")).to_have_count(0)
    add_column(app, "faulty")
    for name in ("vocab.txt", "FacebookAI/roberta-base", "mine.zip, edited"):
        app.press(f"Remove {name}")
    app.tab("Doctor")
    finding = page.locator("[data-report=faulty] [data-code=special-split]")
    expect(finding).to_contain_text("Add it with normalized=False")
    finding.get_by_role("button").click()
    expect(app.column(0, "[data-kind=special]")).to_have_text(["[TURN]"])
    expect(app.column(0)).to_contain_text(["yes[TURN]"])
