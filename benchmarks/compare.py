"""Comparing two large vocabularies, against the last release, and healing a prompt.

python -m benchmarks.compare [--base o200k_base]
"""

import argparse
import io
import json
import subprocess
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import explorer
from benchmarks.report import peak_of_command, seconds, spread, target
from tests import machine

RELEASE = "3bb8579"
PROMPTS = [
    "x = np.ara",
    "see http:",
    "def f():\n  ",
    "the end ",
    "import numpy as np\n" * 100 + "np.",
]


def compared(label: str, old: object, new: object, status: int, release: Path) -> None:
    """The whole command, with its start and its workers."""
    command = "compare", str(old), str(new)
    with chdir(release):
        _, before = peak_of_command(*command, statuses=[status])
    peak, took = peak_of_command(*command, statuses=[status])
    print(f"compare, {label}: {took:.1f} s, and {before:.1f} s in the release")
    target(f"compare, {label}: to the release", took / before, most=0.5)
    target(f"compare, {label}: MB", peak, most=1500)


def unpack_release(folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", RELEASE, "explorer"], cwd=machine.ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--base", default="o200k_base", help="a smaller one is gpt2")
    base = parser.parse_args().base
    machine.fetch_vocabularies()
    tokenizer = explorer.load(base)
    explorer.heal(tokenizer, "a")
    times = [1000 * seconds(lambda p=p: explorer.heal(tokenizer, p)) for p in PROMPTS * 20]  # type: ignore[misc]
    spread(f"heal, {base}", times)

    with tempfile.TemporaryDirectory() as folder:
        saved, changed = Path(folder, "saved"), Path(folder, "changed.json")
        tokenizer.save(saved)
        unpack_release(release := Path(folder, "release"))
        description = json.loads((saved / "tokenizer.json").read_text("utf-8"))
        merges = description["model"]["merges"]
        lost = "".join(merges[len(merges) // 50])
        description["model"]["merges"] = [pair for pair in merges if "".join(pair) != lost]
        changed.write_text(json.dumps(description), "utf-8")
        compared("ranks and tokenizer.json", base, saved, 0, release)
        compared("a merge lost", saved / "tokenizer.json", changed, 1, release)


if __name__ == "__main__":
    main()
