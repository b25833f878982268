"""Helpers for sequences: the common prefix of two, and a list from one item or several."""

from collections.abc import Iterable, Sequence
from itertools import compress, count
from operator import ne
from typing import Any

import numpy as np
from numpy.typing import NDArray

Items = Sequence[Any] | NDArray[Any]


def as_list(given: Any) -> list[Any]:
    """A list, from several names, paths or tokenizers, from just one, or from None."""
    if isinstance(given, Iterable) and not isinstance(given, str) and not hasattr(given, "decode"):
        return list(given)
    return [] if given is None else [given]


def common_prefix_length(a: Items, b: Items) -> int:
    """How many items both start with: 2 for "cat" and "car"."""
    shorter = min(len(a), len(b))
    if isinstance(a, bytes) and isinstance(b, bytes):  # These may be whole files.
        a, b = np.frombuffer(a, np.uint8), np.frombuffer(b, np.uint8)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        unequal = np.not_equal(a[:shorter], b[:shorter])
        return int(unequal.argmax()) if unequal.any() else shorter
    return next(compress(count(), map(ne, a, b)), shorter)


def first_difference(a: Items, b: Items) -> int | None:
    """The index of the first item that differs or that only one has. None if they are equal."""
    at = common_prefix_length(a, b)
    return None if at == len(a) == len(b) else at
