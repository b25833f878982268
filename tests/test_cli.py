import csv
import json
import subprocess
import sys

import pytest

import explorer
from explorer.counting.files import SAMPLES
from tests import references
from tests.references import DATA


def test_show_keeps_every_byte_of_standard_input(cli):
    text = "\ufeffa\r\n\x1b[31mb"
    status, out, _ = cli("show", "-t", "gpt2", "-t", "mistral-v3", "--json", stdin=text.encode())
    assert status == 0
    assert [r["ids"] for r in json.loads(out)] == [
        references.ids(n, text) for n in ("gpt2", "mistral-v3")
    ]


def test_one_failing_tokenizer_leaves_the_others(cli):
    broken = DATA / "cases" / "missing_bytes.tiktoken"
    status, out, error = cli("show", "-t", broken, "-t", "gpt2", "--text", "ok 🦊")
    assert (status, error.count("\n")) == (2, 1)
    assert "ok│ 🦊⟨20 F0 9F│A6│8A⟩" in out


def test_decode(cli):
    assert cli("decode", "-t", "gpt2", stdin=b"tensor([[15496, 995], [201, -100]])")[:2] == (
        0,
        "Hello world\n\r⟨-100⟩\n",
    )
    assert cli("decode", "-t", "gpt2", "-100", "15496", "50256", "--skip-special")[1] == "Hello\n"
    assert cli("decode", "-t", "gpt2", "15496 99999")[:2] == (2, "Hello⟨99999⟩\n")


def test_list_and_version(cli):
    assert "mistral-tekken     on disk" in cli("list")[1]
    assert cli("--version")[1] == f"tokenizer-explorer {explorer.__version__}\n"


def test_check_fails_a_build_only_on_an_error(cli):
    status, out, _ = cli("check", "-t", "cl100k-starcoder", "--json")
    assert (status, json.loads(out)[0]["findings"][0]["code"]) == (1, "id-collision")
    status, out, _ = cli("check", "-t", "gpt2", "-", stdin=b"the end ")
    assert status == 0
    assert "warning trailing-space" in out


def test_diff_and_explain(cli):
    out = cli("diff", "-t", "gpt2", "-t", "gpt2-digits", "--text", "x=1234567", "--json")[1]
    assert json.loads(out) == [{"start": 5, "end": 9, "a": ["45", "67"], "b": ["456", "7"]}]
    assert "rank 9016: “ lowest”" in cli("explain", "-t", "gpt2", "--text", " lowest")[1]


def test_count(cli, tmp_path):
    expected = explorer.count(SAMPLES / "prose", ["gpt2", "bert"])["tokens"].tolist()
    command = ("count", "-t", "gpt2", "-t", "bert", SAMPLES / "prose")
    assert [row["tokens"] for row in json.loads(cli(*command, "--format", "json")[1])] == expected
    rows = csv.DictReader(cli(*command, "--format", "csv", "--jobs", "1")[1].splitlines())
    assert [int(row["tokens"]) for row in rows] == expected
    assert cli(*command)[1].endswith("not ranked, for losing text: bert.\n")


def test_train_writes_a_tokenizer_and_overwrites_nothing(cli, tmp_path):
    assert cli("train", "--size", "400", cwd=tmp_path)[0] == 0
    assert explorer.load(tmp_path / "tokenizer.json").vocab_size == 400
    assert "exists" in cli("train", cwd=tmp_path)[2]


@pytest.mark.parametrize(
    ("args", "stdin", "words"),
    [
        (["show", "-t", "gtp2", "--text", "a"], b"", "Did you mean gpt2"),
        (["show", "-t", "\x1b[2J", "--text", "a"], b"", "no tokenizer named"),
        (["show", "-t", "gpt2"], b"caf\xe9", "not UTF-8"),
        (["show", "-t", "gpt2"], b"a" * (5 * 2**20 + 1), "over the limit of 5 MB"),
        (["show", "-t", "gpt2", "absent.txt"], b"", "cannot be read"),
        (["show"], b"", "required: -t"),
        (["decode", "-t", "gpt2"], b"", "no ids"),
        (["decode", "-t", "gpt2", "[1, ..., 2]"], b"", "abbreviated"),
        (["diff", "-t", "gpt2", "--text", "a"], b"", "Give -t twice"),
        (["count", "-t", "gpt2", "absent"], b"", "does not exist"),
        (["count", "-t", "gpt2", "app.py", "--encoding", "rot13"], b"", "not an encoding"),
        (["count", "-t", "gpt2", "app.py", "--include", "*.rs"], b"", "no file to count"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_one_line_and_status_2(cli, args, stdin, words):
    status, out, error = cli(*args, stdin=stdin)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert words in error
    assert "\x1b" not in error


def test_show_and_decode_import_nothing_heavy():
    script = (
        "import sys; from explorer.cli import main;"
        "main(['show', '-t', 'smollm2', '--text', 'a']); main(['decode', '-t', 'gpt2', '1']);"
        "print({'gradio', 'pandas', 'plotly'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
