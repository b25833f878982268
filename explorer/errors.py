"""The one error that bad input causes, and the way library failures become it."""

from collections.abc import Iterator
from contextlib import contextmanager


class ExplorerError(Exception):
    """Something the user can fix. The message is one line: the cause, then the fix."""


def one_line(error: BaseException, limit: int = 240) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "…"


@contextmanager
def explained(what: str, fix: str = "") -> Iterator[None]:
    """Report any failure of a library as an ExplorerError."""
    try:
        yield
    except (ExplorerError, KeyboardInterrupt, GeneratorExit):
        raise
    except MemoryError as error:
        raise ExplorerError(f"{what}: it needs too much memory. Try a smaller input.") from error
    except BaseException as error:  # A Rust panic is not an Exception.
        raise ExplorerError(f"{what}: {one_line(error).rstrip('.')}. {fix}".strip()) from error
