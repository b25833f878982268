import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import psutil
import pytest

import explorer
from explorer.cli import main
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


def test_list_and_version(cli):
    assert "mistral-tekken on disk" in " ".join(cli("list")[1].split())
    assert cli("--version")[1] == f"tokenizer-explorer {explorer.__version__}\n"


def test_diff_and_explain(cli):
    out = cli("diff", "-t", "gpt2", "-t", "gpt2-digits", "--text", "x=1234567", "--json")[1]
    assert json.loads(out) == [{"start": 5, "end": 9, "a": ["45", "67"], "b": ["456", "7"]}]
    assert "rank 8760: “ lowest”" in cli("explain", "-t", "gpt2", "--text", " lowest")[1]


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
        "import explorer; explorer.load('gpt2').encode('a');"
        "print({'gradio', 'pandas', 'plotly'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


def test_a_closed_pipe_keeps_the_status_and_a_full_disk_is_one_line(capsys):
    broken = ["check", "-t", str(DATA / "cases" / "no_alphabet.json"), "--text", "ok 🦊"]
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1) as pipe, redirect_stdout(pipe):
        assert main(broken) == 1
    for arguments in (["list"], ["--help"]):
        with Path("/dev/full").open("w") as full, redirect_stdout(full):
            assert main(arguments) == 2
        assert capsys.readouterr().err.startswith("The output cannot be written: No space left")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_ends_a_worker_that_is_busy_and_leaves_nothing(stop, tmp_path):
    os.mkfifo(tmp_path / "started")
    (tmp_path / "temporary").mkdir()
    # The pattern holds the GIL for ever, so the worker cannot notice that its parent has gone.
    (tmp_path / "slow.py").write_text(
        "import os, pathlib, re\n"
        f"pathlib.Path({str(tmp_path / 'started')!r}).write_text(str(os.getpid()))\n"
        "re.match('(a+)+b', 'a' * 99)"
    )
    arguments = ["show", "-t", f"{tmp_path / 'slow.py'}:Slow", "--text", "a"]
    with subprocess.Popen(
        [sys.executable, "-m", "explorer", *arguments],
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path / "temporary")},
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as command:
        worker = int((tmp_path / "started").read_text())
        command.send_signal(stop)
        said = command.stderr.read()
    expected = (130, b"Cancelled.\n") if stop == signal.SIGINT else (-stop, b"")
    assert ((command.returncode, said), psutil.pid_exists(worker)) == (expected, False)
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    "library",
    [
        "try: signal.raise_signal(signal.SIGINT)\nfinally: raise ImportError",
        "class A:\n def __del__(self): signal.raise_signal(signal.SIGINT)\nA()\ntime.sleep(99)",
    ],
)
def test_ctrl_c_while_a_library_is_imported(library, process, tmp_path):
    (tmp_path / "numpy.py").write_text(f"import signal, time\n{library}")
    result = process("show", "-t", "gpt2", "--text", "a", cwd=tmp_path)
    assert result == (130, "", "Cancelled.\n")


def test_unknown_boundaries_are_said_to_be_unknown(cli, tmp_path):
    (tmp_path / "mute.py").write_text(
        "class Mute:\n"
        "    def encode(self, text): return list(text.encode())\n"
        "    def decode(self, ids): raise NotImplementedError\n"
    )
    name, warning = f"{tmp_path / 'mute.py'}:Mute", "so boundaries are unknown"
    for command in (["show", "-t", name], ["diff", "-t", name, "-t", "gpt2"]):
        assert warning in cli(*command, "--text", "hi")[1]
        assert warning in cli(*command, "--text", "hi", "--json")[2]
    assert warning in explorer.load(name).tokenize("hi")._repr_html_()
