"""`audit` of a 1 GB shard against a bare look at it with numpy: python -m benchmarks.shards"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import explorer
from benchmarks.report import medians, target
from explorer.runtime.policy import MB
from tests import machine, references

TOKENIZER, PART = "p50k_edit", 1 << 20
# The most characters in a document, and the share that are filled in the middle.
KINDS = {"files": (8000, 0), "short": (200, 0), "short, half filled in": (200, 0.5)}


def fill(path: Path, megabytes: int, longest: int, filled: float) -> None:
    """Stretches of real code, about 2 MB of them, over and over."""
    code, chance, texts = references.real_code(2_000_000), random.Random(0), []
    for _ in range(4_000_000 // longest):
        start = chance.randrange(len(code) - longest)
        text = code[start : start + chance.randint(10, longest)]
        if chance.random() < filled:
            a, b = sorted(chance.randrange(len(text)) for _ in range(2))
            text = f"<|fim_prefix|>{text[:a]}<|fim_suffix|>{text[b:]}<|fim_middle|>{text[a:b]}"
        texts.append(f"{text}<|endoftext|>")
    block = np.array(explorer.load(TOKENIZER).encode("".join(texts), "parse"), np.uint16)
    with path.open("wb") as file:
        for _ in range(megabytes * MB // block.nbytes + 1):
            block.tofile(file)


def bare_look(path: Path) -> None:
    ids, counts = np.memmap(path, np.uint16, "r"), np.zeros(2**16, np.int64)
    for at in range(0, len(ids), PART):
        counts += np.bincount(ids[at : at + PART], minlength=2**16)
        np.flatnonzero(ids[at : at + PART] == 50256)


def peak_beyond_mapping(path: Path) -> float:
    """The command's peak MB, less the pages that it shares with files. It needs Linux."""
    command = [sys.executable, "-m", "explorer", "audit", "-t", TOKENIZER, "--strict", str(path)]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while True:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        try:
            if process.wait(0.01):
                raise SystemExit("The sound shard did not pass.")
            return peak / MB
        except psutil.TimeoutExpired:
            continue


def measure(path: Path, label: str) -> None:
    documents = len(explorer.audit(path, TOKENIZER))
    bare, ours = medians(lambda: bare_look(path), lambda: explorer.audit(path, TOKENIZER), rounds=3)
    target(f"{label}: {documents:,} in {ours:.1f} s, over numpy", ours / bare, most=5)
    target("  peak MB beyond the mapping", peak_beyond_mapping(path), most=500)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    machine.fetch_vocabularies()
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder:
        for label, kind in KINDS.items():
            fill(Path(folder, "train.bin"), megabytes, *kind)
            measure(Path(folder, "train.bin"), label)
