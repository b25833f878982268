"""Counting for the page and its API, where a tokenizer may hang and others are typing."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from explorer import policy, worker
from explorer.analysis.measure import Part, measure_all
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.counting import runner, table, tally
from explorer.loading.spec import Spec
from explorer.policy import MB

# Less than this is over sooner than another worker could start.
LONG_WORK_BYTES = 1 * MB
LEXING_COST = 10


def count(
    files: Sequence[File],
    tokenizers: Mapping[str, tuple[Spec, str]],
    reader: Reader,
    syntax: bool = False,
) -> pd.DataFrame:
    """`tokenizers` gives each name's spec and the name of its library."""
    long = sum(file.size for file in files) > LONG_WORK_BYTES or any(map(reader.is_corpus, files))
    counters = {}
    for name, (spec, library) in tokenizers.items():
        # A lexer can hang on a text, as a tokenizer can.
        apart = syntax or (long and (policy.current().public or not spec.trusted))
        measure = partial(_measure, spec, worker.BACKGROUND if apart else "")
        counters[name] = table.Counter(measure, library, library)
    with runner.cores(jobs()) as cores:
        columns = tally.columns(spent=True, syntax=syntax)
        return table.count_files(files, counters, reader, cores, columns)


def jobs() -> int | None:
    """In public, a core is left for everyone who is typing."""
    return 1 if policy.current().public else None


def _measure(spec: Spec, lane: str, parts: Sequence[Part]) -> table.Results:
    size = sum(len(part.text) * (LEXING_COST if part.lexed_as else 1) for part in parts)
    deadline = policy.current().deadline(size)
    return worker.run(measure_all, spec, parts, True, deadline=deadline, lane=lane)
