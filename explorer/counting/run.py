"""Counting for Python and the command line: on this machine's cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any

import pandas as pd
from tqdm import tqdm

from explorer.analysis.measure import Measured, Part, measure_all
from explorer.counting import fast as fast_path
from explorer.counting import tally
from explorer.counting.files import File
from explorer.counting.job import Counter, Job
from explorer.counting.reading import Reader
from explorer.errors import ExplorerError, explained
from explorer.loading.build import load, spec_for, tokenizer_for
from explorer.loading.spec import Spec


def count(
    found: Sequence[File],
    tokenizers: Sequence[Any],
    reader: Reader,
    spent: bool,
    fast: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: bool,
) -> pd.DataFrame:
    if fast and spent:
        raise ExplorerError("--fast gives totals only. Leave out --fast, or --spent and --plot.")
    if jobs is not None and jobs < 1:
        raise ExplorerError(f"jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    sample = fast_path.sample(found, reader) if fast else []
    counters: dict[str, Counter] = {}
    for source in tokenizers:
        spec = spec_for(source) if scheduler else None
        if spec and spec.source == "object":
            raise ExplorerError("A live object cannot go to a cluster. Give its name or path.")
        tokenizer = tokenizer_for(spec) if spec else load(source)
        library, quick = tokenizer.facts.library, fast and fast_path.agrees(tokenizer, sample)
        measure = fast_path.measure if quick else partial(measure_all, spent=spent)
        bound = partial(_on_cluster, measure, spec) if spec else partial(measure, tokenizer)
        name = tokenizer.name
        if name in counters and not isinstance(source, str):
            name += f" ({len(counters) + 1})"
        counters[name] = Counter(bound, "gigatoken" if quick else library, library)

    job = Job(found, counters, reader)
    # A compressed corpus does not say how much text it holds.
    size = None if any(map(reader.is_corpus, found)) else sum(file.size for file in found)
    bar = tqdm(
        total=size,
        unit="B",
        unit_scale=True,
        delay=1,
        leave=False,
        disable=None if progress else True,
    )
    pool = _cluster(scheduler) if scheduler else threads(jobs)
    with bar, pool as (executor, width), closing(job.steps(executor, width)) as steps:
        for step in steps:
            bar.update(step.bytes - bar.n)
    return job.table(tally.columns(spent, fast))


@contextmanager
def threads(jobs: int | None = None) -> Iterator[tuple[Executor, int]]:
    """Threads are enough: the libraries release the GIL, and share one copy of each vocabulary."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    width = jobs or usable or 1
    executor = ThreadPoolExecutor(width)
    try:
        yield executor, width
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise ExplorerError('--scheduler needs an extra. Run: pip install ".[dask]".') from None
    with explained(f"No Dask scheduler answers at {address}", "Check that it is running."):
        client = Client(address, timeout=10, set_as_default=False)
    with client, explained("The cluster failed", "Check that every worker has this package."):
        client.wait_for_workers(1, timeout=60)
        yield client.get_executor(pure=False), sum(client.nthreads().values()) or 1


# The same object for each batch, so that what is cached for it is found again.
_kept = lru_cache(maxsize=8)(tokenizer_for)


def _on_cluster(
    measure: Callable[..., list[Measured | str]], spec: Spec, parts: Sequence[Part]
) -> list[Measured | str]:
    return measure(_kept(spec), parts)
