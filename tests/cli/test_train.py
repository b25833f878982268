import json

import pytest

import explorer
from explorer import worker


def test_train_writes_a_tokenizer_and_overwrites_nothing(cli, tmp_path):
    flags = ["--size", "400", "--digits", "single", "--special", "<s>,</s>"]
    assert cli("train", *flags, cwd=tmp_path)[0] == 0
    trained = explorer.load(tmp_path / "tokenizer.json")
    assert (trained.vocab_size, trained.facts.specials) == (400, {"<s>": 0, "</s>": 1})
    assert len(trained.tokenize("1000")) == 4
    assert "exists" in cli("train", cwd=tmp_path)[2]
    out = cli("train", "-", "--force", "--json", stdin=b"low lower", cwd=tmp_path)[1]
    assert ["".join(pair) for pair in json.loads(out)["merges"]][1:] == ["low"]


def test_extend_writes_a_folder_with_the_export_and_reports(cli, tmp_path):
    status, out, _ = cli("extend", "-t", "demo-fim-bpe", "--add", 30, "-o", tmp_path, "--json")
    report, export = json.loads(out), json.loads((tmp_path / "new_tokens.json").read_text("utf-8"))
    assert (status, len(report["curve"]), export["version"]) == (0, 31, 1)
    assert [token["id"] for token in export["tokens"]] == list(range(900, 930))
    assert explorer.load(tmp_path).vocab_size == 930

    status, out, _ = cli("extend", "-t", "demo-fim-bpe", "--add", 5, "-o", tmp_path, "--force")
    assert "tokens of held-out text" in out
    assert "prose/hindi.txt" in out
    assert explorer.load(tmp_path).vocab_size == 905


def test_save_writes_a_folder(cli, tmp_path):
    status, out, _ = cli("save", "-t", "demo-fim-bpe", "-o", tmp_path / "a" / "b", "--json")
    assert (status, json.loads(out)["files"]) == (0, ["tokenizer.json", "tokenizer_config.json"])
    assert explorer.load(tmp_path / "a" / "b").vocab_size == 900


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train -o gone/t.json", "cannot be written"),
        ("train -o .", "cannot be written"),
        ("train --include *.py", "choose from a PATH"),
        ("train --size 300 --size 400", "given 300 and 400. Give it once, or compare several"),
        ("train -o a --output b", "--output takes one value"),
        ("count -t gpt2 --text a --text b", "--text takes one value"),
        ("sweep --size 300 8k", "not a size"),
        ("sweep --plot gone/sweep.html", "cannot be written"),
        ("extend -t gpt2 -o file/out", "cannot be written"),
        ("extend -t gpt2 -o out --add 0", "to add is 0. Give a whole number, from 1 to"),
        ("save -t gpt2 -o file", "cannot be written"),
        ("save -t gpt2 -t bert -o out", "one tokenizer"),
    ],
)
def test_a_mistake_is_found_before_the_work(command, words, cli, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("mine")
    monkeypatch.setattr(worker, "run", lambda *_, **__: pytest.fail("The work began."))
    status, _, error = cli(*command.split(), cwd=tmp_path)
    assert (status, words in error) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
