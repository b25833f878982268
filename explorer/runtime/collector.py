"""Pauses Python's garbage collector, for work that makes many objects and no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_collections() -> Iterator[None]:
    """A block, or a function, in which the collector does not scan every object again and again."""
    if not gc.isenabled():  # Whoever paused it, perhaps another thread, also resumes it.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
