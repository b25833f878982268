"""`count` against plain loops: python -m benchmarks.counting [--memory]"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import explorer
from benchmarks.report import medians, peak_of_command, target
from explorer.runtime.policy import MB
from tests import machine, references


def fill(folder: Path, size: int) -> list[Path]:
    """Copies of the files of Python's own library."""
    sources = sorted(
        path for path in references.STDLIB.rglob("*.py") if "site-packages" not in path.parts
    )
    paths: list[Path] = []
    for source in cycle(sources):
        if size <= 0:
            break
        paths.append(folder / f"{len(paths)}.py")
        size -= paths[-1].write_bytes(source.read_bytes().decode(errors="ignore").encode())
    return paths


def _into(totals: set[int], work: Callable[[], int]) -> None:
    totals.add(work())


def speed(folder: Path, megabytes: int, with_fast: bool) -> None:
    paths = fill(folder, megabytes * MB)
    cases = [("o200k_base", False, 1.6, 5)]
    if with_fast:
        cases += [("o200k_base", True, 4, 5), ("FacebookAI/roberta-base", True, 10, 1)]
    loaded = {name: explorer.load(name) for name, *_ in cases}

    def plain_loop(name: str) -> int:
        encode = references.encoder_of(references.library(name))
        return sum(len(encode(path.read_bytes().decode())) for path in paths)

    def total(name: str, fast: bool) -> int:
        return int(explorer.count(folder, loaded[name], fast=fast)["tokens"].sum())

    for name, fast, least, rounds in cases:
        works = partial(plain_loop, name), partial(total, name, fast)
        totals: set[int] = set()
        references.library(name)
        plain, ours = medians(*(partial(_into, totals, work) for work in works), rounds=rounds)
        if len(totals) > 1:
            raise SystemExit(f"The totals of {name} differ.")
        command = "count --fast" if fast else "count"
        label = f"{name}: {command} ({megabytes / ours:.0f} MB/s), times as fast"
        target(label, plain / ours, least=least)


def scale(folder: Path, megabytes: int) -> None:
    speeds = []
    for size in (megabytes // 10, megabytes):
        fill(folder, size * MB)
        peak, seconds = peak_of_command("count", "-t", "o200k_base", "--by", "total", str(folder))
        speeds.append(size / seconds)
        target(f"peak MB, {size} MB of files ({speeds[-1]:.0f} MB/s)", peak, most=1500)
    target("speed, against that for a tenth as much", speeds[1] / speeds[0], least=0.95)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="count 100 MB and 1 GB")
    parser.add_argument("--megabytes", type=int, help="default: 40, or 1000 for --memory")
    parser.add_argument("--no-fast", action="store_true", help="leave out the rows for --fast")
    args = parser.parse_args()
    machine.fetch_vocabularies()
    with tempfile.TemporaryDirectory() as temporary:
        if args.memory:
            scale(Path(temporary), args.megabytes or 1000)
        else:
            speed(Path(temporary), args.megabytes or 40, not args.no_fast)
