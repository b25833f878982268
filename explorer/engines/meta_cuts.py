"""The cuts that Meta's Llama wrapper makes in a long text before tiktoken, which change ids."""

import re
from collections.abc import Iterator
from itertools import pairwise

# Both in characters, as in llama-models.
LONGEST_PART = 400_000
LONGEST_RUN = 25_000
RUN = re.compile(r"\s+|\S+")
LONG_RUN = re.compile(rf"(?<!\s)\s{{{LONGEST_RUN + 1},}}|(?<!\S)\S{{{LONGEST_RUN + 1},}}")


def parts_of(text: str) -> Iterator[str]:
    for start in range(0, max(len(text), 1), LONGEST_PART):
        part = text[start : start + LONGEST_PART]
        bounds = [0, *_cuts(part), len(part)]
        yield from (part[left:right] for left, right in pairwise(bounds))


def _cuts(part: str) -> Iterator[int]:
    # A long run fills one of these blocks. Looking at them first spares ordinary text the search.
    block = LONGEST_RUN // 2
    starts = range(0, len(part) - block + 1, block)
    if any(RUN.fullmatch(part, start, start + block) for start in starts):
        for run in LONG_RUN.finditer(part):
            yield from range(run.start() + LONGEST_RUN, run.end(), LONGEST_RUN)
