import json
import shutil
import sys

from playwright.sync_api import expect

from tests import references
from tests.cases import source_of
from tests.loading.test_catalogue import GOLDEN
from tests.loading.test_files import RANKS, written
from tests.loading.test_live import BYTES
from tests.references import DATA
from tests.serving import Server


def test_the_five_families_sit_beside_o200k(visit, tmp_path):
    app = visit("o200k_base", "gpt2-code-markers", "gpt2-digits", "cl100k-starcoder")
    app.add_own(DATA / "golden" / "fim-bpe" / "tokenizer.json")
    expect(app.count("tokenizer.json")).to_be_visible()
    app.press("+ your own")
    app.page.locator("#own input[webkitdirectory]").set_input_files(
        DATA / "golden" / "symbol-bpe-char"
    )
    expect(app.count("symbol-bpe-char")).to_be_visible()
    text = GOLDEN[4]["text"]
    expected = {entry["tokenizer"]: entry["ids"] for entry in GOLDEN if entry["text"] == text}
    app.paste(text)
    expect(app.page.locator("[data-count]")).to_have_count(6)
    order = [
        "gpt2-code-markers",
        "gpt2-digits",
        "cl100k-starcoder",
        "./fim-bpe/tokenizer.json",
        "./symbol-bpe-char",
    ]
    assert [app.ids(column) for column in range(1, 6)] == [expected[name] for name in order]
    expect(visit("gpt2", "symbol-bpe-char").head("symbol-bpe-char")).to_contain_text(
        "no tokenizer named"
    )


def test_an_assumption_is_changed_by_editing_a_recipe(visit, tmp_path):
    app = visit("gpt2")
    app.paste("ab")
    app.add_own(
        shutil.make_archive(tmp_path / "mine", "zip", written(tmp_path / "in", {"r": RANKS}))
    )
    expect(app.head("mine.zip")).to_contain_text('Assumed: pattern = "gpt2"')
    app.press("Change")
    recipe = app.page.locator("#recipe")
    expect(recipe).to_be_focused()
    good = recipe.input_value().replace('"gpt2"', "'.'")
    recipe.fill(good + "shfit = 1")
    app.press("Add this recipe")
    expect(app.page.locator("#recipe-status")).to_contain_text("line 5: shfit is not a recipe key")
    assert recipe.evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)") == "shfit = 1"
    recipe.fill(good)
    app.press("Add this recipe")
    app.expect_count("mine.zip, edited", 2)
    app.expect_count("mine.zip", 1)


def test_the_example_recipe_and_a_hub_name_work(visit):
    app = visit("gpt2")
    app.paste("<CODE_START>")
    app.press("+ your own")
    app.press("Add this recipe")
    app.expect_count("my-recipe", 1)
    app.press("+ your own")
    app.page.get_by_label("From the Hugging Face Hub").fill("FacebookAI/roberta-base")
    app.press("Load")
    app.expect_counts("<CODE_START>", ["FacebookAI/roberta-base"])


def test_nothing_from_the_page_reaches_a_path(visit):
    inside = "tests/data/golden/fim-bpe/tokenizer.json"
    app = visit("gpt2", inside, "./app.py:explorer")
    for name in (inside, "./app.py:explorer"):
        expect(app.head(name)).to_contain_text("no tokenizer named")
    app.press("+ your own")
    for base in (inside, f"./{inside}", DATA / "golden" / "fim-bpe"):
        app.page.locator("#recipe").fill(f"version = 1\nbase = {json.dumps(str(base))}")
        app.press("Add this recipe")
        expect(app.page.locator("#recipe-status")).to_contain_text("is not beside the recipe")


def test_a_tokenizer_that_hangs_leaves_the_others_working(visit, tmp_path):
    recipe = "version = 1\nbase = 'r'\npattern = 'a*b|a'"
    app = visit("gpt2")
    app.add_own(*written(tmp_path, {"hangs.toml": recipe, "r": RANKS}).glob("*"))
    expect(app.page.locator("[data-count]")).to_have_count(2)
    app.paste("a" * 400_000)
    app.expect_counts("a" * 400_000, ["gpt2"])
    expect(app.page.locator("#heads")).to_contain_text("did not finish")


def test_from_upload_to_cause_and_fix(visit, tmp_path):
    app = visit("gpt2")
    app.add_own(source_of(5, tmp_path))
    expect(app.count("tokenizer.json")).to_be_visible()
    app.tab("Doctor")
    finding = app.page.locator("[data-report='tokenizer.json'] [data-code=special-split]")
    expect(finding).to_contain_text("Add it with normalized=False")
    finding.get_by_role("button").click()
    expect(app.column(1, "[data-kind=special]")).to_have_text(["[TURN]"])
    expect(app.column(1)).to_contain_text(["yes[TURN]"])


def test_reload_picks_up_an_edit_to_a_class(visit, tmp_path):
    written(tmp_path, {"w.py": "from offset import OFFSET" + BYTES, "offset.py": "OFFSET = 0"})
    script = "import explorer; explorer.launch(['./w.py:Tok', explorer.load('gpt2')])"
    with Server(
        [sys.executable, "-c", script], {"PYTHONPATH": str(DATA.parents[1])}, tmp_path
    ) as own:
        app = visit(url=own.url)
        app.paste("a")
        app.expect_count("./w.py:Tok", 1)
        app.expect_counts("a", ["gpt2"])
        assert references.ids("gpt2", "a") == app.ids(1)
        written(tmp_path, {"offset.py": "OFFSET = 1"})
        app.press("Reload")
        expect(app.column(0, "[data-id]")).to_have_attribute("data-id", "98")
