import csv
import json
import lzma
import os
import sys

import pandas as pd
import pytest
import yaml

import explorer
from explorer.cli import Output, main
from explorer.corpus.files import SAMPLES
from explorer.tools.syntax import lexemes_of, sums
from tests import machine, references
from tests.corpus.test_files import git
from tests.loading.test_files import written


def test_count(cli, tmp_path):
    expected = explorer.count(SAMPLES / "prose", ["gpt2", "bert"])["tokens"].tolist()
    command = ("count", "-t", "gpt2", "-t", "bert", SAMPLES / "prose")
    assert [row["tokens"] for row in json.loads(cli(*command, "--format", "json")[1])] == expected
    rows = csv.DictReader(cli(*command, "--format", "csv", "--jobs", "1")[1].splitlines())
    assert [int(row["tokens"]) for row in rows] == expected
    assert cli(*command)[1].endswith("not ranked, for losing text: bert.\n")


def test_a_field_is_read_from_every_format_or_refused(cli, tmp_path):
    rows = [{"id": n, "body": "one two, three"} for n in range(3)]
    forms = {
        "lines.json": "\n".join(map(json.dumps, rows)),
        "array.json": json.dumps(rows),
        "a.csv": pd.DataFrame(rows).to_csv(),
        "a.tsv.xz": lzma.compress(pd.DataFrame(rows).to_csv(sep="\t").encode()),
        "notes.txt": "one two",
        "rows.txt": "\n".join(map(json.dumps, rows)),
        "chat.jsonl": json.dumps({"messages": [{"content": "one"}, {"content": "two"}]}),
    }
    written(tmp_path, forms)

    def run(*arguments):
        status, out, error = cli(
            "count", "-t", "gpt2", "--format", "json", *arguments, cwd=tmp_path
        )
        return status, {row["file"]: row["tokens"] for row in json.loads(out or "[]")}, error

    _, counts, error = run(".", "--field", "body")
    assert counts == dict.fromkeys(list(forms)[:4], 12) | {"notes.txt": 2, "rows.txt": 12}
    assert "no records for --field in them: notes.txt" in error
    assert "holds no record" in run(written(tmp_path / "e", {"empty.jsonl": "\n"}))[2]
    assert run("notes.txt", "--field", "text")[0] == 2
    assert run("array.json")[1] == {"array.json": len(references.ids("gpt2", forms["array.json"]))}
    assert run("chat.jsonl", "--field", "messages.content")[1] == {"chat.jsonl": 2}
    assert "use `audit`" in run("chat.jsonl")[2]
    assert "no row has the field 'bdy'" in run("a.csv", "--field", "body", "--field", "bdy")[2]


def test_a_plot_that_cannot_be_written_is_refused_before_the_work(cli, tmp_path):
    status, _, error = cli("count", "-t", "gpt2", "absent", "--plot", tmp_path)
    assert (status, "cannot be written" in error) == (2, True)


def test_csv_does_not_steer_a_terminal(cli, tmp_path, monkeypatch):
    command = ("count", "-t", "gpt2", "--format", "csv", written(tmp_path, {"a\x1b[2J": "x"}))
    assert "a\x1b[2J," in cli(*command)[1]
    monkeypatch.setattr(Output, "isatty", lambda _: True, raising=False)
    assert "a⟨ESC⟩[2J," in cli(*command)[1]


def test_syntax_has_no_figure_without_a_lexer(cli, tmp_path):
    written(tmp_path, {"a.py": "total_x = 1  # one\n", "b.unknown": "total_x"})
    frame = explorer.count(tmp_path, "gpt2", syntax=True)
    tokens = explorer.load("gpt2").tokenize("total_x = 1  # one\n")
    expected = sums(lexemes_of(tokens.source, "Python"), tokens)
    assert frame.iloc[0][list(expected)].to_dict() == expected
    assert frame["tokens_per_identifier"].fillna(-1).tolist() == [3, -1]
    command = ("count", "-t", "gpt2", tmp_path, "--syntax", "--by", "language")
    rows = json.loads(cli(*command, "--format", "json")[1])
    assert [row["identifiers"] for row in rows] == [1, None]
    assert "3.00" in cli(*command)[1]


@pytest.fixture
def counting(cli, tmp_path):
    """Counts a.txt (1 token), sub/b.txt (5) and sub/c.txt (3)."""
    (tmp_path / "sub").mkdir()
    for name, words in {"a.txt": 1, "sub/b.txt": 5, "sub/c.txt": 3}.items():
        (tmp_path / name).write_text(" word" * words)
    return lambda flags, **more: cli("count", "-t", "gpt2", *flags.split(), cwd=tmp_path, **more)


def first_cells(out):
    return [(cells[0], cells[2]) for cells in map(str.split, out.split("\n\n")[0].splitlines()[1:])]


@pytest.mark.parametrize("flags", ["", "-", "/dev/stdin", "--text Hello,world --encoding UTF8"])
def test_a_pipe_or_a_text(counting, flags):
    status, out, _ = counting(f"{flags} --json", stdin=b"Hello,world")
    assert (status, [row["tokens"] for row in json.loads(out)]) == (0, [3])


def test_the_largest_come_first_and_totals_are_of_all(counting):
    everything = [("sub/b.txt", "5"), ("sub/c.txt", "3"), ("a.txt", "1"), ("total", "9")]
    assert first_cells(counting(".")[1]) == everything
    assert first_cells(counting(". --top 1")[1]) == [everything[0], everything[-1]]
    assert first_cells(counting(". --by folder")[1]) == [("sub", "8"), (".", "1"), ("total", "9")]
    assert [row["tokens"] for row in json.loads(counting(". --top 2 --json")[1])] == [5, 3]


def test_a_tree_rolls_folders_up(counting, tmp_path):
    written(tmp_path, {"sub/deep/d.txt": " word" * 2, "other/e.txt": " word" * 4})
    tree = [(".", "15"), ("sub", "10"), ("deep", "2"), ("other", "4"), ("total", "15")]
    out = counting(". --by tree")[1]
    assert (first_cells(out), "\n    deep " in out) == (tree, True)
    assert first_cells(counting(". --by tree --top 2")[1]) == [*tree[:2], tree[-1]]
    rows = json.loads(counting("sub --by tree --json")[1])
    assert [(row["folder"], row["files"]) for row in rows] == [("sub", 3), ("sub/deep", 1)]


def test_a_budget_and_a_window(counting, tmp_path):
    written(tmp_path, {"logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "empty.jsonl": ""})
    assert counting(". --max-tokens 9")[0] == 0
    status, out, error = counting(". --max-tokens 8 --top 1 --json")
    assert (status, len(json.loads(out))) == (1, 1)
    assert "Over the budget of 8 tokens: gpt2 by 1." in error
    assert (
        "5 over a window of 4 (225% of it). Too long by itself: sub/b.txt."
        in (counting(". --window 4")[1])
    )
    (tmp_path / "latin.txt").write_bytes(b"caf\xe9")
    status, out, _ = counting(". --max-tokens 9")
    assert (status, "text in latin.txt was skipped" in out) == (2, True)
    assert "of it). That leaves out text in latin.txt." in counting(". --window 100")[1]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *[("a.txt.gz", b"\x1f\x8b\0"), ("a.zip", b"PK\3\4\0"), ("a.log", b"line\n" * 99 + b"\0")],
        *[("w.txt", "one two\n".encode(wide)) for wide in ("utf-16", "utf-16-le", "utf-32-be")],
        *[("w.jsonl", '{"text": "a"}'.encode("utf-16-be")), ("w", "猫 é\n".encode("utf-16-le"))],
    ],
)
def test_text_that_is_skipped_fails_a_budget(name, data, counting, tmp_path):
    (tmp_path / name).write_bytes(data)
    status, out, _ = counting(". --max-tokens 9")
    assert (status, f"text in {name} was skipped" in out) == (2, True)
    with pytest.warns(UserWarning, match=f"{name} was skipped"):
        explorer.count(tmp_path, "gpt2")


def test_a_plot_replaces_an_earlier_plot_but_no_input(counting, tmp_path):
    before = (tmp_path / "sub/b.txt").read_bytes()
    for paths in ("sub/b.txt", "."):
        status, _, error = counting(f"{paths} --plot sub/b.txt")
        assert (status, "is an input" in error) == (2, True)
    assert (tmp_path / "sub/b.txt").read_bytes() == before
    assert [counting(". --exclude *.html --plot out.html")[0] for _ in range(2)] == [0, 0]


def test_an_empty_pipe_is_within_a_budget_but_no_pipe_is_refused(counting, monkeypatch):
    status, out, _ = counting("--max-tokens 9")
    assert (status, "needs 0 tokens" in out) == (0, True)
    with open(os.devnull) as nothing:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", nothing)
        assert main(["count", "-t", "gpt2", "--max-tokens", "9"]) == 2


@pytest.mark.parametrize(
    ("flags", "settings", "status", "words"),
    [
        ("--max-tokens 7", [{"files": "^sub/"}], 1, "gpt2 by 1."),
        ("--max-tokens 7", [{"files": "^sub/", "exclude": "c.txt"}], 0, "5 tokens for 1 file"),
        ("--max-tokens 7", [{"files": "^a"}, {"files": "^sub/"}], 1, "gpt2 by 1."),
        ("--max-tokens 7", [{}], 1, "gpt2 by 2."),
        ("--max-tokens 7 a.txt", [{}], 0, "1 token for 1 file"),
        ("--max-tokens 7", [{"types": ["python"]}], 2, "cannot follow `types`"),
        ("--max-tokens 7", [], 2, "Name the files"),
        ("", [{}], 2, "Add --max-tokens"),
    ],
)
def test_the_hooks_budget_is_for_all_its_files(flags, settings, status, words, cli, tmp_path):
    written(tmp_path, {"a.txt": " word", "sub/b.txt": " word" * 5, "sub/c.txt": " word" * 3})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    args = ["-t", "gpt2", *flags.split()]
    config = {"repos": [{"hooks": [{"id": "token-budget", "args": args} | s for s in settings]}]}
    written(tmp_path, {".pre-commit-config.yaml": yaml.dump(config), "sub/untracked": "word"})
    *_, hook = yaml.safe_load((machine.ROOT / ".pre-commit-hooks.yaml").read_text())
    assert not hook["pass_filenames"]
    result = cli(*hook["entry"].split()[1:], *args, cwd=tmp_path)
    assert (result[0], words in result[1] + result[2]) == (status, True)


@pytest.mark.parametrize(
    "flags",
    [
        ". --json --format csv",
        ". --top 1 --by total",
        ". --top 0",
        "--text a --include x",
        "--text a --encoding cp1252",
        "--text a --field body",
    ],
)
def test_an_option_with_no_effect_is_refused(counting, flags):
    status, out, error = counting(flags)
    assert (status, out, error.count("\n")) == (2, "", 1)


def test_a_flag_may_stand_between_paths(counting):
    assert first_cells(counting("a.txt --by total sub/c.txt")[1]) == [("total", "4")]
