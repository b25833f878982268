"""Comparing two large vocabularies, and healing a prompt.

python -m benchmarks.compare [--base o200k_base]
"""

import argparse
import json
import tempfile
from pathlib import Path

import explorer
from benchmarks.report import peak_of_command, seconds, spread, target
from tests import machine

PROMPTS = [
    "x = np.ara",
    "see http:",
    "def f():\n  ",
    "the end ",
    "import numpy as np\n" * 100 + "np.",
]


def compared(label: str, old: object, new: object, status: int) -> None:
    """The whole command, with its start and its workers."""
    peak, took = peak_of_command("compare", str(old), str(new), statuses=[status])
    target(f"compare, {label}: seconds", took, most=20)
    target(f"compare, {label}: MB", peak, most=1500)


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
        description = json.loads((saved / "tokenizer.json").read_text("utf-8"))
        merges = description["model"]["merges"]
        lost = "".join(merges[len(merges) // 50])
        description["model"]["merges"] = [pair for pair in merges if "".join(pair) != lost]
        changed.write_text(json.dumps(description), "utf-8")
        compared("ranks against their tokenizer.json", base, saved, 0)
        compared("two tokenizer.json, a merge lost", saved / "tokenizer.json", changed, 1)


if __name__ == "__main__":
    main()
