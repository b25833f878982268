"""The error that bad input causes, and the way a fault of this program is told from it."""

import logging
import traceback
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGE = Path(__file__).parent
# Raised by a line of this package, these mean that the line is wrong.
BUG_EXCEPTIONS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
)
log = logging.getLogger("explorer")


class ExplorerError(Exception):
    """Something the user can fix. The message is one line: the cause, then the fix."""


class ProgramError(ExplorerError):
    """A fault of this program, which has been logged."""


class Cancelled(BaseException):
    """Unwinds work that nobody wants any more. Like Ctrl-C, it is not an error."""


INTERRUPTIONS = (Cancelled, CancelledError, KeyboardInterrupt, GeneratorExit)


def one_line(error: BaseException, limit: int = 240) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "…"


@contextmanager
def explained(what: str, fix: str = "") -> Iterator[None]:
    """Around a call to a library: report its refusal of the input as an ExplorerError."""
    try:
        yield
    except (ExplorerError, *INTERRUPTIONS):
        raise
    except MemoryError as error:
        raise ExplorerError(f"{what}: it needs too much memory. Try a smaller input.") from error
    except BaseException as error:  # A Rust panic is not an Exception.
        if isinstance(error, BUG_EXCEPTIONS) and _is_ours(
            traceback.extract_tb(error.__traceback__)[-1]
        ):
            raise
        raise ExplorerError(f"{what}: {one_line(error).rstrip('.')}. {fix}".strip()) from error


@contextmanager
def reporting_bugs() -> Iterator[None]:
    """Around a whole request, job or command: whatever nobody explained is this program's fault."""
    try:
        yield
    except (ExplorerError, BrokenPipeError, SystemExit, *INTERRUPTIONS):
        raise
    except MemoryError as error:
        raise ExplorerError("This needs too much memory. Try a smaller input.") from error
    except BaseException as error:
        # The error's message may quote the user's text, so only its type is kept.
        frames, kind = traceback.extract_tb(error.__traceback__), type(error).__name__
        log.error("Traceback (most recent call last):\n%s%s", "".join(frames.format()), kind)
        place = next(filter(_is_ours, reversed(frames)))
        raise ProgramError(
            f"This is a fault in Tokenizer Explorer, not in your input ({kind} in "
            f"{Path(place.filename).name}, line {place.lineno}). Please report it."
        ) from None


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(PACKAGE)
