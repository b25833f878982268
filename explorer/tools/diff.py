"""Where tokenizers cut one text differently."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from explorer.core.sequences import first_difference
from explorer.core.tokens import Flags, Ints, Tokenization, readable
from explorer.core.wording import plural


@dataclass(frozen=True)
class Region:
    """Bytes `start` to `end`, which two tokenizers cut differently: into `a` and into `b`."""

    start: int
    end: int
    a: list[str]
    b: list[str]


class CutDifferences:
    """The regions in which any number of tokenizations of one text have different cuts."""

    def __init__(self, results: Sequence[Tokenization]) -> None:
        self._size = size = len(results[0].source)
        votes = np.zeros(size + 1, np.uint8)
        for result in results:
            cuts = np.zeros(size + 1, bool)
            cuts[result.starts] = cuts[result.ends] = cuts[0] = cuts[size] = True
            votes += cuts
        every_cut = np.flatnonzero(votes)
        shared = np.flatnonzero(votes[every_cut] == len(results))
        differs = np.diff(shared) > 1
        self.starts: Ints = every_cut[shared[:-1][differs]]
        self.ends: Ints = every_cut[shared[1:][differs]]
        inner = len(every_cut) - 2
        # Of the places inside the text where any of them cuts, the share where all do.
        self.agreement = (len(shared) - 2) / inner if inner > 0 else 1.0

    @cached_property
    def alike(self) -> Flags:
        """For each byte, whether it is outside every region that differs."""
        steps = np.zeros(self._size + 1, np.int8)
        steps[self.starts] += 1
        steps[self.ends] -= 1
        alike: Flags = np.cumsum(steps, dtype=np.int8) == 0
        return alike


def regions(a: Tokenization, b: Tokenization) -> list[Region]:
    comparison = CutDifferences([a, b])

    def texts(result: Tokenization) -> list[list[str]]:
        spans = zip(result.starts.tolist(), result.ends.tolist(), strict=True)
        every = [readable(result.source[start:end]) for start, end in spans]
        lows, highs = (result.starts.searchsorted(x) for x in (comparison.starts, comparison.ends))
        return [list(filter(None, every[low:high])) for low, high in zip(lows, highs, strict=True)]

    found = zip(
        comparison.starts.tolist(), comparison.ends.tolist(), texts(a), texts(b), strict=True
    )
    return [Region(*region) for region in found]


class Regions(list[Region]):
    """The regions in which two named tokenizations differ. A notebook draws them."""

    def __init__(self, results: Mapping[str, Tokenization]) -> None:
        super().__init__(regions(*results.values()))
        self._results = results

    def _repr_html_(self) -> str:
        from explorer.drawing.view import View

        alike = CutDifferences(list(self._results.values())).alike
        note = f"The cuts differ in {plural(len(self), 'place')}."
        return View(self._results, [note], alike=alike)._repr_html_()


def from_first_difference(a: str, b: str, lead: int = 12) -> tuple[str, str]:
    """Both texts, starting `lead` characters before their first difference."""
    start = max((first_difference(a, b) or 0) - lead, 0)
    return a[start:], b[start:]


def renumbered(a: Tokenization, b: Tokenization) -> tuple[Ints, Ints]:
    """The indexes in `a` and in `b` of tokens that cover the same bytes under different ids."""

    def places(result: Tokenization) -> Ints:
        return (result.starts.astype(np.int64) << 32) + result.ends

    _, in_a, in_b = np.intersect1d(places(a), places(b), return_indices=True)
    differs = a.ids[in_a] != b.ids[in_b]
    return in_a[differs], in_b[differs]
