"""Measuring and printing."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from explorer.policy import MB


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_megabytes(*arguments: str, statuses: Sequence[int] = (0, 1)) -> tuple[float, float]:
    """Runs a command. Gives the most memory that it and its workers held, and its seconds."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "explorer", *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
    if process.returncode not in statuses:
        raise SystemExit(f"{arguments[0]} ended with status {process.returncode}.")
    return peak / MB, time.perf_counter() - start


def p95(times: Sequence[float]) -> float:
    return sorted(times)[round(0.95 * (len(times) - 1))]


def spread(label: str, milliseconds: Sequence[float]) -> float:
    middle = statistics.median(milliseconds)
    print(f"{label:58} median {middle:8.1f} ms   p95 {p95(milliseconds):8.1f} ms", flush=True)
    return middle


def target(label: str, value: float, *, most: float | None = None, least: float = 0) -> None:
    met = value >= least and (most is None or value <= most)
    goal = f"at least {least:g}" if most is None else f"at most {most:g}"
    print(f"{label:58} {value:8.2f}   {goal:14} {'met' if met else 'MISSED'}", flush=True)
