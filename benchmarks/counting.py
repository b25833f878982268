"""`count` against plain loops: python -m benchmarks.counting [--memory]"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import explorer
from benchmarks.report import medians, target
from explorer.policy import MB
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


def speed(folder: Path) -> None:
    paths = fill(folder, 40 * MB)

    loaded = {name: explorer.load(name) for name in ("o200k_base", "FacebookAI/roberta-base")}

    def plain_loop(name: str) -> int:
        encode = references.encoder_of(references.library(name))
        return sum(len(encode(path.read_bytes().decode())) for path in paths)

    def total(name: str, fast: bool) -> int:
        return int(explorer.count(folder, loaded[name], fast=fast)["tokens"].sum())

    for name, fast, least, rounds in (
        ("o200k_base", False, 1.6, 5),
        ("o200k_base", True, 4, 5),
        ("FacebookAI/roberta-base", True, 10, 1),
    ):
        works = partial(plain_loop, name), partial(total, name, fast)
        totals: set[int] = set()
        references.library(name)
        plain, ours = medians(*(partial(_into, totals, work) for work in works), rounds=rounds)
        if len(totals) > 1:
            raise SystemExit(f"The totals of {name} differ.")
        label = f"{name}: count{' --fast' * fast} ({40 / ours:.0f} MB/s), times as fast"
        target(label, plain / ours, least=least)


def memory(folder: Path) -> None:
    for size in (100, 1000):
        fill(folder, size * MB)
        names = [word for name in references.DEFAULTS for word in ("-t", name)]
        command = [
            sys.executable,
            "-m",
            "explorer",
            "count",
            *names,
            "--jobs",
            "2",
            "--by",
            "total",
        ]
        process = subprocess.Popen([*command, folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("count failed.")
        target(f"peak MB, four tokenizers, {size} MB of files", usage.ru_maxrss / 1024, most=1500)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="count 100 MB and 1 GB (slow; Linux)")
    measure = memory if parser.parse_args().memory else speed
    machine.fetch_vocabularies()
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary))
