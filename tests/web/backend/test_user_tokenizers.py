"""A visitor's own tokenizers and recipes, as the page's calls add them."""

import io
import json
import socket
from dataclasses import replace

import pytest

from explorer.core.errors import ExplorerError
from explorer.loading.spec import local_spec
from explorer.runtime import policy
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Visitors
from explorer.web.tokenizers import calls
from tests.loading.test_catalogue import GOLDEN
from tests.loading.test_files import FIM, RANKS, rank_file, written
from tests.loading.test_python_objects import BYTES
from tests.references import DATA
from tests.web.page import Page

A, B, AB = 97, 98, 256


@pytest.fixture
def page():
    opened = Page()
    yield opened
    opened.visitor.leave()


def uploads(files):
    return [Upload(name, io.BytesIO(data)) for name, data in files.items()]


def drop(page, files):
    return [name for name, _ in calls.receive(page.visitor, uploads(files))["members"]]


def recipe(name, base, *lines):
    return "\n".join(
        ["version = 1", f"name = {json.dumps(name)}", f"base = {json.dumps(base)}", *lines]
    )


def add(page, *parts, replacing=None):
    return page.call("add_recipe", text=recipe(*parts), replacing=replacing)["name"]


def ids(page, name, text="ab"):
    page.tokenizers = [name]
    return page.show(text).ids(0)


def test_a_rank_file_that_no_pattern_fits_is_kept_for_a_recipe(page):
    [name] = drop(page, {"r.tiktoken": rank_file("e ", "e t")})
    offered = page.call("recipe", name=name)["text"]
    assert ids(page, page.call("add_recipe", text=offered)["name"], "e t") == [258]


def test_uploads_give_their_librarys_ids_to_their_owner_only(page):
    symbols = DATA / "golden" / "symbol-bpe-char"
    files = {f"symbol-bpe-char/{path.name}": path.read_bytes() for path in symbols.iterdir()}
    files |= {"fim-bpe/tokenizer.json": FIM, "broken/tokenizer.json": FIM[:100]}
    reply = calls.receive(page.visitor, uploads(files))
    assert [name for name, _ in reply["members"]] == ["fim-bpe", "symbol-bpe-char"]
    assert [problem.split(":")[0] for problem in reply["problems"]] == ["broken"]
    text = GOLDEN[4]["text"]
    expected = {entry["tokenizer"]: entry["ids"] for entry in GOLDEN if entry["text"] == text}
    assert ids(page, "fim-bpe", text) == expected["./fim-bpe/tokenizer.json"]
    assert ids(page, "symbol-bpe-char", text) == expected["./symbol-bpe-char"]
    stranger = Page("fim-bpe", visitors=page.visitors, key="1" * 32)
    assert "no tokenizer named" in stranger.show("a").head(0)["message"]


@pytest.mark.parametrize("name", ["gpt-oss-20b", "gpt-4o-mine", "gpt2", "transformers:gpt2"])
def test_a_name_that_means_another_tokenizer_is_changed(page, name):
    linked = [(name, recipe(name, "gpt2")), (name, recipe(name, "gpt2", "shift = 1"))]
    adopted = page.call("adopt_recipes", recipes=linked)["adopted"]
    assert [given for given, _ in adopted] == [f"my {name}", f"my {name} (2)"]


def test_an_edited_recipe_keeps_its_name_and_changes_what_builds_on_it(page):
    assert drop(page, {"gpt-oss-20b/r": RANKS}) == ["my gpt-oss-20b"]
    assert add(page, "team/tok", "my gpt-oss-20b") == "team tok"
    assert add(page, "gpt-4o-mine", "team tok", "shift = 1") == "my gpt-4o-mine"
    assert ids(page, "my gpt-4o-mine") == [AB + 1]
    assert (
        add(page, "team/tok", "my gpt-oss-20b", "pattern = '.'", replacing="team tok") == "team tok"
    )
    assert ids(page, "my gpt-4o-mine") == [A + 1, B + 1]
    with pytest.raises(ExplorerError, match="line 3: team tok would build on itself"):
        add(page, "team/tok", "my gpt-4o-mine", replacing="team tok")
    with pytest.raises(ExplorerError, match="builds on team tok"):
        page.call("delete_tokenizers", names=["team tok"])
    assert len(page.visitor.own) == len(page.visitor.stored) == 3
    page.call("delete_tokenizers", names=list(page.visitor.own))
    assert (page.visitor.own, page.visitor.recipes, page.visitor.stored) == ({}, {}, [])


def test_a_second_recipe_of_one_name_leaves_the_first(page):
    drop(page, {"r": RANKS})
    names = [add(page, "mine", "r", f"shift = {shift}") for shift in (1, 2, 1)]
    assert names == ["mine", "mine (2)", "mine"]
    assert [ids(page, name) for name in names[:2]] == [[AB + 1], [AB + 2]]


def test_a_column_has_the_name_of_the_file_that_gives_its_ids(page):
    assert drop(page, {"vocab.txt": b"[UNK]\nab\n", "tokenizer.json": FIM}) == ["tokenizer.json"]
    assert ids(page, "tokenizer.json") == ids(page, "demo-fim-bpe")


def test_an_edited_template_is_part_of_the_column(page):
    edits = {"smollm2": "{{ messages[0].content }}!", "transformers:gpt2": "its own", "gpt2": "x"}
    page.call("set_templates", templates=edits)
    names = ["smollm2", "transformers:smollm2", "transformers:gpt2", "mistral-v3"]
    templates = [page.visitor.spec(name).template for name in names]
    assert templates == [edits["smollm2"], edits["smollm2"], "its own", None]
    page.tokenizers = ["smollm2"]
    assert page.show('[{"role": "user", "content": "Hi"}]', mode="chat").texts(0) == ["Hi", "!"]
    assert "im_start" in page.call("template", name="smollm2")["text"]
    assert Page(visitors=page.visitors, key="1" * 32).visitor.spec("smollm2").template is None


@pytest.mark.parametrize("launched", [False, True])
def test_nothing_from_the_page_reaches_a_server(launched):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        name = f"server:http://127.0.0.1:{listener.getsockname()[1]}"
        # Of a server that the page was started with, only that very column may be asked for.
        page = Page(visitors=Visitors([local_spec(name)] if launched else []))
        page.tokenizers = [f"{name}/other", f"transformers:{name}", f" {name.upper()}#model"]
        assert [head["state"] for head in page.show("a").reply["columns"]] == ["unloaded"] * 3
        assert page.call("sources")["sources"] == ["unknown"] * 3
        with pytest.raises(ExplorerError):
            add(page, "mine", name)
        page.call("adopt_recipes", recipes=[("linked", recipe("linked", name))])
        page.tokenizers = ["linked"]
        assert page.show("a").head(0)["state"] == "unloaded"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        page.visitor.leave()


def test_what_the_browser_kept_comes_back_under_its_names(page):
    members = json.dumps({"r (2)": "."}).encode()
    calls.receive_kept(page.visitor, uploads({"names.json": members, "r": RANKS}))
    kept = [
        ("top", recipe("top", "low", "shift = 1")),
        ("low", recipe("low", "r (2)", "shift = 2")),
    ]
    page.call("restore_recipes", recipes=kept)
    assert not page.visitor.loads
    assert ids(page, "top") == [AB + 3]
    reply = page.call("sources", tokenizers=["top", "transformers:r (2)"])
    assert (reply["sources"], reply["recipes"]) == (["upload", "upload"], [])
    with pytest.raises(ExplorerError, match="means another tokenizer"):
        page.call("restore_recipes", recipes=[("gpt2", recipe("gpt2", "r (2)"))])


def test_a_links_recipes_replace_nothing_and_load_nothing(page):
    mine = recipe("low", "gpt2")
    page.call("restore_recipes", recipes=[("low", mine)])
    linked = [("low", recipe("low", "some/repo")), ("top", recipe("top", "low"))]
    expected = [("low (2)", recipe("low (2)", "some/repo")), ("top", recipe("top", "low (2)"))]
    for _ in range(2):
        assert page.call("adopt_recipes", recipes=linked)["adopted"] == expected
    names = ["low", "top", "transformers:top", "transformers:some/repo", "transformers:gpt2", "?"]
    reply = page.call("sources", tokenizers=names)
    assert reply["sources"] == ["catalogue", "hub", "hub", "hub", "catalogue", "unknown"]
    assert set(reply["repos"].values()) == {"some/repo"}
    assert reply["recipes"] == [("low", mine), *expected]
    assert not page.visitor.loads


def test_a_typed_name_is_resolved_or_corrected(page):
    address = " https://huggingface.co/FacebookAI/roberta-base/tree/main "
    assert page.call("resolve", name=address) == {"name": "FacebookAI/roberta-base"}
    mistyped = page.call("resolve", name="mistral-v33")
    assert mistyped["meant"][0] == "mistral-v3"
    assert "no tokenizer named" in mistyped["problem"]
    assert "Did you mean mistral-v3" in mistyped["problem"]


def test_nothing_from_the_page_reaches_a_path(page):
    inside = "tests/data/golden/fim-bpe/tokenizer.json"
    for name in (f"./{inside}", "./app.py:explorer", f"transformers:./{inside}"):
        assert "no tokenizer named" in page.call("resolve", name=name)["problem"]
    for base in (inside, f"./{inside}", str(DATA / "golden" / "fim-bpe")):
        with pytest.raises(ExplorerError, match="is not beside the recipe"):
            add(page, "mine", base)
    assert page.visitor.stored == []


def test_reload_reaches_what_builds_on_the_file(tmp_path):
    source = written(tmp_path, {"r.tiktoken": RANKS}) / "r.tiktoken"
    page = Page(visitors=Visitors([local_spec(source)]))
    add(page, "mine", str(source), "shift = 1")
    assert ids(page, "mine") == [AB + 1]
    source.write_bytes(RANKS.replace(b"YWI= 256\n", b""))
    page.call("reload", name=str(source))
    assert (ids(page, str(source)), ids(page, "mine")) == ([A, B], [A + 1, B + 1])
    page.visitor.leave()


def test_reload_picks_up_an_edit_to_a_class(tmp_path):
    written(tmp_path, {"w.py": "from offset import OFFSET" + BYTES, "offset.py": "OFFSET = 0"})
    name = f"{tmp_path}/w.py:Tok"
    page = Page(visitors=Visitors([local_spec(name)]))
    assert ids(page, name) == [A, B]
    written(tmp_path, {"offset.py": "OFFSET = 10"})
    page.call("reload", name=name)
    assert ids(page, name) == [A + 10, B + 10]
    page.visitor.leave()


def test_a_tokenizer_that_hangs_leaves_the_others_working(page, monkeypatch):
    hangs = recipe("hangs", "r", "pattern = 'a*b|a'").encode()
    page.tokenizers = ["demo-fim-bpe", *drop(page, {"hangs.toml": hangs, "r": RANKS})]
    quick = replace(policy.LOCAL, work_seconds=0.5, work_seconds_per_mb=0)
    monkeypatch.setattr(policy, "LOCAL", quick)
    page.show("a" * 150_000)
    assert page.head(0)["count"] > 0
    assert "did not finish" in page.head(1)["message"]
