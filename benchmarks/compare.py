"""Comparing two large vocabularies, against a script of one's own, and healing a prompt.

python -m benchmarks.compare [--base o200k_base]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import explorer
from benchmarks.report import peak_of_command, seconds, spread, target
from tests import machine

# What one would write instead: encode much code with both, and see whether any ids differ.
SCRIPT = """
import sys, tiktoken, tokenizers
from tests import references

def encoder(name):
    load = tokenizers.Tokenizer.from_file if name.endswith(".json") else tiktoken.get_encoding
    return references.encoder_of(load(name))

old, new = map(encoder, sys.argv[1:])
text = references.real_code(4_000_000)
parts = [text[at : at + 4000] for at in range(0, len(text), 4000)]
print(sum(old(part) != new(part) for part in parts))
"""
PROMPTS = [
    "x = np.ara",
    "see http:",
    "def f():\n  ",
    "the end ",
    "import numpy as np\n" * 100 + "np.",
]


def compared(label: str, old: object, new: object, status: int) -> None:
    """The whole command, with its start and its workers."""
    script = [sys.executable, "-c", SCRIPT, str(old), str(new)]
    by_hand = seconds(lambda: subprocess.check_output(script, cwd=machine.ROOT))
    peak, took = peak_of_command("compare", str(old), str(new), statuses=[status])
    print(f"compare, {label}: {took:.1f} s, and {by_hand:.1f} s for the script")
    target(f"compare, {label}: to the script", took / by_hand, most=0.5)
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
        compared("ranks and tokenizer.json", base, saved / "tokenizer.json", 0)
        compared("a merge lost", saved / "tokenizer.json", changed, 1)


if __name__ == "__main__":
    main()
