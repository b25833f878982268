"""Counting for Python and the command line: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.sequences import as_list
from explorer.core.wording import listed, on_one_line
from explorer.corpus import files
from explorer.corpus.reader import Part, Reader
from explorer.loading.build import TokenizerLike, load, tokenizer_for
from explorer.loading.spec import Spec, local_spec
from explorer.runtime import policy
from explorer.runtime.progress import progress_bar
from explorer.tools import parallel
from explorer.tools.count import table
from explorer.tools.count.measure import Measured, measure_all
from explorer.tools.count.summary import Counts
from explorer.worker import Task

if TYPE_CHECKING:
    import pandas as pd


# Counting less than this is over sooner than another worker could start.
LARGE_BYTES = 1 * policy.MB
LEXING_COST = 10


def count(
    paths: files.Paths,
    tokenizers: TokenizerLike | Iterable[TokenizerLike],
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
    spent: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    fast: bool = False,
    progress: bool = False,
    syntax: bool = False,
) -> pd.DataFrame:
    """One row for each file and tokenizer. Skipped files are in `frame.attrs["skipped"]`.

    A count that leaves out text also raises a warning, so that a script cannot miss it.
    """
    found, reader = files.find(paths, include, exclude), Reader(encoding, field)
    with progress_bar(progress):
        counts = count_found(
            found, as_list(tokenizers), reader, spent, syntax, fast, jobs, scheduler
        )
    if uncounted := on_one_line(listed(counts.uncounted)):
        warnings.warn(f'Text in {uncounted} was skipped. attrs["skipped"] says why.', stacklevel=2)
    elif not len(counts.table["file"]):
        warnings.warn("There is no file to count. Check include and exclude.", stacklevel=2)
    return counts.frame()


def count_found(
    found: Sequence[files.File],
    tokenizers: Sequence[TokenizerLike],
    reader: Reader,
    spent: bool,
    syntax: bool,
    fast: bool,
    jobs: int | None,
    scheduler: str | None,
) -> Counts:
    if not tokenizers:
        raise ExplorerError('tokenizers is empty. Name at least one, such as "gpt2".')
    if fast and (spent or syntax):
        raise ExplorerError(
            "A fast count gives totals only. Leave out fast, or spent, syntax and plot."
        )
    whole = [file.name for file in found if reader.has_field and not reader.is_corpus(file)]
    if whole and len(whole) == len(found):
        raise ExplorerError(
            f"A field was given, but there are no records in {listed(whole)}. Leave it out, or "
            "give JSON, JSON Lines, Parquet, or a file named .csv or .tsv."
        )
    if fast:  # It imports every library.
        from explorer.tools.count import fast as fast_path
    sample = fast_path.sample(found, reader) if fast else []
    measures: dict[str, table.Measure] = {}
    # All are named before any is loaded, so that a key is never sent to the wrong one of two.
    _named = [local_spec(source) for source in tokenizers if isinstance(source, str)]
    for source in tokenizers:
        spec = parallel.spec_for_cluster(source) if scheduler else None
        tokenizer = tokenizer_for(spec) if spec else load(source)
        library, quick = tokenizer.facts.library, fast and fast_path.agrees(tokenizer, sample)
        if fast and not quick:
            why = f"gigatoken refuses it or gives other ids, so {library} counts it"
            warnings.warn(f"A fast count gains nothing for {tokenizer.name}: {why}.", stacklevel=3)
        measure = fast_path.measure if quick else partial(measure_all, spent=spent)
        bound = partial(parallel.on_cluster, measure, spec) if spec else partial(measure, tokenizer)
        name = tokenizer.name
        if name in measures and not isinstance(source, str):
            name += f" ({len(measures) + 1})"
        measures[name] = bound
    with parallel.cores(jobs, scheduler) as cores:
        columns = table.TOTALS_ONLY if fast else table.columns(spent, syntax)
        counts = table.count_files(found, measures, reader, cores, columns)
    counts.notes["counted_whole"] = whole
    return counts


def count_specs(
    found: Sequence[files.File], specs: Mapping[str, Spec], reader: Reader, syntax: bool = False
) -> pd.DataFrame:
    """Counts files for the page, where each tokenizer may hang, and so may need a worker."""
    large = sum(file.size for file in found) > LARGE_BYTES or any(map(reader.is_corpus, found))
    task = Task.COUNT_SYNTAX if syntax else Task.COUNT_LARGE if large else Task.COUNT

    def measure(spec: Spec, parts: Sequence[Part]) -> list[Measured | str]:
        size = sum(len(part.text) for part in parts) * (LEXING_COST if syntax else 1)
        return worker.run(task, measure_all, spec, parts, True, size=size)

    measures = {name: partial(measure, spec) for name, spec in specs.items()}
    columns = table.columns(spent=True, syntax=syntax)
    with parallel.cores() as cores:
        return table.count_files(found, measures, reader, cores, columns).frame()
