"""The commands' start against a bare tiktoken script, and `split`: python -m benchmarks.everyday"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import explorer
from benchmarks.report import medians, target
from explorer.runtime.policy import MB
from tests import machine, references

SCRIPT = "import sys, tiktoken; print(len(tiktoken.get_encoding({!r}).encode(open({!r}).read())))"


def run(*arguments: str) -> None:
    # An installed package has its bytecode cached.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, env=env)


def start(name: str, file: str) -> None:
    command = partial(run, "-m", "explorer")
    bare, count, show, help_ = medians(
        partial(run, "-c", SCRIPT.format(name, file)),
        partial(command, "count", "-t", name, file),
        partial(command, "show", "-t", name, file),
        partial(command, "--help"),
        rounds=25,
    )
    target(f"{name}: count, to the script's {bare:.2f} s", count / bare, most=1.5)
    target(f"{name}: show", show / bare, most=1.5)
    target(f"{name}: --help", help_ / bare, most=0.5)


def split(name: str, text: str) -> None:
    tokenizer, encode = explorer.load(name), references.encoder_of(references.library(name))
    bare, ours = medians(partial(encode, text), partial(explorer.split, tokenizer, text, 512))
    target(f"{name}: split of 1 MB by 512, to one encode", ours / bare, most=3)


if __name__ == "__main__":
    machine.fetch_vocabularies()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "small.py").write_text(references.real_code(2000), "utf-8")
        for encoding in ("o200k_base", "cl100k_base", "gpt2"):
            start(encoding, str(Path(folder, "small.py")))
    for one in ("o200k_base", "mistral-v3", "FacebookAI/roberta-base"):
        split(one, references.real_code(MB))
