"""Extending against training afresh, and what 1,000 more tokens save on unseen code."""

import argparse
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import explorer
from benchmarks.report import peak_megabytes, seconds, target
from explorer.runtime.policy import MB

ADDED = 1000


def python_files(size: int) -> Iterator[Path]:
    """Python's library and then the installed packages, up to this many bytes."""
    for place in ("stdlib", "purelib"):
        for path in sorted(Path(sysconfig.get_path(place)).rglob("*.py")):
            if place == "purelib" or "site-packages" not in path.parts:
                size -= path.stat().st_size
                if size < 0:
                    return
                yield path


def speed(megabytes: float, base: str) -> None:
    paths = list(python_files(int(megabytes * MB)))
    print(f"{sum(path.stat().st_size for path in paths) / MB:.1f} MB of Python, on {base}")
    explorer.load(base)
    afresh = seconds(lambda: explorer.train(paths, size=256 + ADDED, specials=[]))
    memory, extending = peak_megabytes(lambda: explorer.extend(base, paths, add=ADDED))
    print(f"{ADDED:,} merges: afresh {afresh:.1f} s, extending {extending:.1f} s")
    target("Extending, in times as long as training afresh", extending / afresh, most=3)
    target("Memory while extending, GB", memory / 1024, most=2)


def saving() -> None:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    seen = paths[::3]
    unseen = [path.read_text("utf-8") for path in paths if path not in seen]
    tokenizers = explorer.load("gpt2"), explorer.extend("gpt2", seen, add=ADDED)
    before, after = (sum(len(each.tokenize(text)) for text in unseen) for each in tokenizers)
    target(f"Unseen files' tokens, with {ADDED:,} added to gpt2", after / before, most=0.65)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--base", default="gpt2")
    args = parser.parse_args()
    speed(args.megabytes, args.base)
    saving()
