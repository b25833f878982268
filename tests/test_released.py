"""What the manual shows and what users stored, which every later release must keep working."""

import inspect
import json
import re

import pytest
import requests
from playwright.sync_api import expect

import explorer
from explorer.cli.parser import build_parser
from tests.machine import ROOT
from tests.references import DATA

MANUAL = ROOT / "docs" / "python.md"
STORED = DATA / "released"
TEXT = "def total(): <CODE>\r\n  return 1234567 é<|fim_prefix|>"
# A later release may add arguments after these.
ARGUMENTS = {
    explorer.load: "source",
    explorer.count: "paths tokenizers include exclude encoding field spent jobs scheduler fast "
    "progress",
    explorer.check: "tok text bos_eos",
    explorer.diff: "a b text",
    explorer.explain: "tok text",
    explorer.launch: "tokenizers port block",
    explorer.Tokenizer.tokenize: "self text specials bos_eos",
    explorer.Tokenizer.decode: "self ids skip_special",
    explorer.Finding: "code severity message fix example spans versus",
}
COLUMNS = (
    "file tokenizer language tokens bytes lines documents bytes_per_token tokens_per_line "
    "whitespace whitespace_share special added byte partial unknown dropped_bytes lossy exact "
    "encoder non_ascii names numbers punctuation indentation spacing control"
)
PATHS = "a b --include x --exclude y --encoding utf-8 --field text"
COMMANDS = [
    "serve",
    "serve -t a --tokenizer b --port 1",
    "list",
    "show -t a file --json --specials parse --bos-eos",
    "show -t a -t b --text x --specials text",
    "decode -t a 1 2 --skip-special",
    f"count -t a {PATHS} --format csv --by language --spent --plot p.html --window 9 --jobs 1",
    "count -t a p --format json --by total --scheduler s --fast",
    "count -t a p --format table --by file",
    "check -t a file --json --bos-eos",
    "check -t a --text x",
    "diff -t a -t b file --json",
    "diff -t a -t b --text x",
    "explain -t a file --json",
    "explain -t a --text x",
    "train",
    f"train {PATHS} --size 9 --pattern gpt2 --special x --special y -o o --force",
]
ENDPOINTS = {
    "/tokenize": "text tokenizer specials bos_eos",
    "/decode": "ids tokenizer skip_special",
    "/count": "texts tokenizers",
    "/check": "tokenizer text bos_eos",
}


def has(thing, names):
    return all(hasattr(thing, name) for name in names.split())


def test_the_names():
    shown = re.findall(r"(?<![\w./-])explorer\.([A-Za-z]\w+)", MANUAL.read_text("utf-8"))
    assert len(shown) > 15 and set(shown) <= set(explorer.__all__)
    assert has(explorer, " ".join(explorer.__all__))
    assert list(explorer.Kind)[:6] == ["text", "special", "added", "byte", "partial", "unknown"]


@pytest.mark.parametrize("function", ARGUMENTS, ids=lambda function: function.__name__)
def test_the_arguments(function):
    released, now = ARGUMENTS[function].split(), inspect.signature(function).parameters
    assert list(now)[: len(released)] == released
    assert all(added.default is not added.empty for added in list(now.values())[len(released) :])


def test_what_the_functions_give(tmp_path):
    tok = explorer.load("gpt2")
    assert (tok.name, tok.vocab_size, tok.decode([15496])) == ("gpt2", 50257, "Hello")
    result = tok.tokenize("ok 🦊")
    assert (result.ids.tolist(), result.gaps, result.lossy) == ([482, 12520, 99, 232], [], False)
    assert (result.starts.tolist(), result.ends.tolist()) == ([0, 2, 5, 6], [2, 5, 6, 7])
    assert list(result.to_frame()) == ["id", "piece", "start", "end", "kind"]
    assert "data-id" in result._repr_html_()

    (tmp_path / "a.jsonl").write_text('{"text": "one two"}\n')
    frame = explorer.count([tmp_path], ["gpt2"], spent=True)
    assert set(COLUMNS.split()) <= set(frame)
    assert (frame["tokens"].tolist(), frame.attrs["skipped"]) == ([2], [])

    (tmp_path / "b.py").write_text("x")
    assert explorer.count(tmp_path, "gpt2", field="text")["tokens"].tolist() == [2, 1]

    report = explorer.check("demo-fim-bpe", "the end ")
    assert isinstance(report, list) and has(report, "passed skipped")
    assert "trailing-space" in [finding.code for finding in report]
    assert has(explorer.diff("gpt2", "smollm2", "x = 123")[0], "start end a b")
    assert has(explorer.explain(tok, " lowest"), "normalized words before after ids unknowable")
    with pytest.raises(explorer.ExplorerError):
        explorer.load("no such name")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_commands_and_flags(command):
    assert callable(build_parser().parse_args(command.split()).command)


def test_the_endpoints(client):
    listed = client.view_api(return_format="dict")["named_endpoints"]
    for endpoint, arguments in ENDPOINTS.items():
        names = [parameter["parameter_name"] for parameter in listed[endpoint]["parameters"]]
        assert names[: len(arguments.split())] == arguments.split()
    tokens = client.predict("Hello", "gpt2", None, False, api_name="/tokenize")
    assert {"count", "ids", "pieces", "starts", "ends", "kinds", "gaps", "lossy"} <= set(tokens)
    assert client.predict("[15496]", "gpt2", False, api_name="/decode") == "Hello"
    assert {"rows", "skipped"} <= set(client.predict({"a": "a"}, ["gpt2"], api_name="/count"))
    report = client.predict("demo-fim-bpe", "a", False, api_name="/check")
    assert {"findings", "passed", "skipped"} <= set(report)


def test_an_endpoint_over_plain_http(server):
    url = f"{server.url}gradio_api/call/tokenize"
    event = requests.post(url, json={"data": ["Hello", "gpt2", None, False]}, timeout=60).json()
    stream = requests.get(f"{url}/{event['event_id']}", timeout=60).text
    [reply] = json.loads(stream.split("event: complete\ndata: ")[1])
    assert (reply["ids"], reply["pieces"]) == ([15496], ["Hello"])


def test_a_recipe_of_version_1():
    tok = explorer.load(STORED / "recipe-v1.toml")
    assert tok.vocab_size == 50304
    assert tok.tokenize(TEXT, bos_eos=True).ids.tolist() == [
        *(0, 4301, 2474, 33531, 222, 50258, 203, 200, 222, 1443, 17033, 29230, 24, 38253),
        *(29, 93, 71, 322, 64, 40292, 93, 31, 1),
    ]


def test_a_trained_tokenizer():
    tok = explorer.load(STORED / "trained-tokenizer.json")
    assert tok.tokenize(TEXT, bos_eos=True).ids.tolist() == [
        *(288, 74, 225, 88, 83, 88, 291, 12, 13, 30, 225, 32, 39, 51, 40, 41, 34, 206, 203),
        *(225, 225, 273, 88, 89, 86, 82, 225, 21, 22, 23, 24, 25, 26, 27, 225, 132, 107, 1),
    ]


def test_a_link_of_version_1(visit, server):
    state = json.loads((STORED / "link-v1.json").read_text("utf-8"))
    app = visit(url=server.url + (STORED / "link-v1.txt").read_text().strip())
    expect(app.column(0).first).to_have_text("Hi there")
    expect(app.page.get_by_label("generation prompt")).not_to_be_checked()
    expect(app.page.get_by_label("whitespace")).not_to_be_checked()
    app.page.get_by_role("radio", name="Ids").check()
    expect(app.page.get_by_label("Token ids")).to_have_value(state["ids"])
    expect(app.page.get_by_label("skip special tokens")).to_be_checked()
    app.page.get_by_role("radio", name="Text", exact=True).check()
    app.expect_counts(state["text"], state["tokenizers"])
    expect(app.page.get_by_label("differences only")).to_be_checked()
    expect(app.page.get_by_label("special tokens in the text")).to_have_value("parse")
