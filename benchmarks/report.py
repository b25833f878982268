"""Measuring and printing."""

import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from explorer.runtime.policy import MB


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds(work: Callable[[], object]) -> float:
    """The processor time of this process and all below it, whether they end or not."""

    def of_children() -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        running = (sum(one.cpu_times()[:4]) for one in psutil.Process().children(recursive=True))
        return sum(running) + ended.ru_utime + ended.ru_stime

    before, start = of_children(), time.process_time()
    work()
    return time.process_time() - start + of_children() - before


def medians(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """They take turns, so that a change in the machine's speed falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_megabytes(work: Callable[[], object], itself: bool = True) -> tuple[float, float]:
    """The most memory that this process and all below it held at once, and the work's seconds."""
    done, peak, me = threading.Event(), 0, psutil.Process()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.1):
            with suppress(psutil.Error):
                family = [me] * itself + me.children(recursive=True)
                peak = max(peak, sum(member.memory_info().rss for member in family))

    threading.Thread(target=watch, daemon=True).start()
    took = seconds(work)
    done.set()
    return peak / MB, took


def peak_of_command(*arguments: str, statuses: Sequence[int] = (0, 1)) -> tuple[float, float]:
    def run() -> None:
        command = [sys.executable, "-m", "explorer", *arguments]
        if (status := subprocess.call(command, stdout=subprocess.DEVNULL)) not in statuses:
            raise SystemExit(f"{arguments[0]} ended with status {status}.")

    return peak_megabytes(run, itself=False)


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
