"""`tokenize` against each library's bare encode: python -m benchmarks.core"""

import tracemalloc
from collections.abc import Callable
from functools import partial

import explorer
from benchmarks.report import medians, seconds, target
from tests import machine, references

LIBRARIES = [*references.DEFAULTS, "bert", "t5"]


def peak_bytes(work: Callable[[], object]) -> int:
    """Of Python and numpy. What a library allocates in Rust or C++ is not seen."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Wrapper:
    """A user's own class."""

    def encode(self, text: str) -> list[int]:
        return references.ids("gpt2", text)

    def decode(self, ids: list[int]) -> str:
        return str(references.library("gpt2").decode(ids))


def main() -> None:
    machine.fetch_vocabularies()
    small = references.real_code(100_000) + "é🦊"
    large = references.real_code(1_000_000) + "é🦊"
    for name in LIBRARIES:
        ours, bare = medians(
            partial(explorer.load(name).tokenize, large), partial(references.ids, name, large)
        )
        target(f"{name}: tokenize / bare encode, 1 MB", ours / bare, most=1.25)
    sources: list[str | type[Wrapper]] = [*LIBRARIES, "demo-symbol-bpe", Wrapper]
    for source in sources:
        tokenizer = explorer.load(source)
        # The same text ten times over, so that only the size differs.
        works = [partial(tokenizer.tokenize, text) for text in (small, small * 10)]
        short, long = medians(*works)
        target(
            f"{tokenizer.name}: time, 1 MB / 100 KB ({short * 1000:.0f} ms)", long / short, most=12
        )
        target(
            f"{tokenizer.name}: memory, 1 MB / 100 KB",
            peak_bytes(works[1]) / peak_bytes(works[0]),
            most=12,
        )
    target(
        "seconds for the doctor on o200k_base",
        seconds(lambda: explorer.check("o200k_base")),
        most=10,
    )


if __name__ == "__main__":
    main()
