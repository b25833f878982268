"""Measuring and printing."""

import statistics
import time
from collections.abc import Callable, Sequence


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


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
