"""The exceptions for bad input and for bugs, and the helpers that raise them."""

import errno
import logging
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Raised by a line of this package, these mean that the line is wrong.
BUG_EXCEPTIONS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
)
# The extras of pyproject.toml, and the page's part of requirements.txt. A test compares them.
EXTRAS = {
    "llama": ["llama-models>=0.3,<0.4"],
    "dask": ["dask[distributed]>=2025.1"],
    "fast": ["gigatoken>=0.10,<0.11"],
    "model": ["torch>=2.6"],
    "gguf": ["llama-cpp-python>=0.3.38,<0.4"],
    # With transformers, pip keeps that in step with the newer Hub client that Gradio brings.
    "page": ["gradio>=6.34,<6.35", "fastapi>=0.168,<1", "transformers>=4.57.1,<6"],
}
log = logging.getLogger("explorer")


class _PrintsSafely(Exception):
    """An exception that prints a control character by name, so that none steers a terminal."""

    def __str__(self) -> str:
        from explorer.core.wording import spelled_out  # Starting need not wait for `regex`.

        return spelled_out(super().__str__())


class ExplorerError(_PrintsSafely):
    """An error that the user can fix. The message is one line: the cause, then the fix."""


class LineError(ExplorerError):
    """A fault on one line of a text that the user can edit. The page selects that line."""

    def __init__(self, file: str, line: int, message: str) -> None:
        super().__init__(file, line, message)  # A worker or a job copies an error by its `args`.
        self.line = line

    def __str__(self) -> str:
        return "{}, line {}: {}".format(*self.args)


class ProgramError(ExplorerError):
    """A bug in this program, which has been logged."""


class Stopped(ExplorerError):
    """Raised when work times out or crashes its worker. A smaller input may still succeed."""


class ServerUnavailable(ExplorerError):
    """A model server is down or busy. That says nothing of the input, so never cache it."""


class ServerFailed(ServerUnavailable):
    """A model server is up, but failed on this call or gave invalid ids. Other calls may work."""


class ServerRefused(ExplorerError):
    """A server answered, and found fault with this request."""


class LoadingWarning(_PrintsSafely, UserWarning):
    """A tokenizer or its weights were loaded, with a choice that the user should know of."""


class Cancelled(BaseException):
    """Unwinds work that nobody wants any more. Like Ctrl-C, it is not an error."""


def one_line(error: BaseException, limit: int = 240) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "…"


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """The argument `name` as an int. numpy's integers are taken, and True, 2.0 and "2" are not."""
    number = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if number is None or number < least or (most is not None and number > most):
        allowed = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise ExplorerError(f"{name} is {value!r}. Give a whole number, {allowed}.")
    return number


def how_to_install(extra: str) -> str:
    """The command that installs an extra. It names libraries, as this project is not on PyPI."""
    return "Run: pip install " + " ".join(f'"{library}"' for library in EXTRAS[extra])


@contextmanager
def explained(what: str, fix: str = "") -> Iterator[None]:
    """Wraps a call to a library, and reports its refusal of the input as an ExplorerError."""
    try:
        yield
    except MemoryError as error:
        raise ExplorerError(f"{what}: it needs too much memory. Try a smaller input.") from error
    except BaseException as error:
        if not _is_unexplained(error) or (
            isinstance(error, BUG_EXCEPTIONS)
            and _is_ours(traceback.extract_tb(error.__traceback__)[-1])
        ):
            raise
        _report_full_disk(error)
        raise ExplorerError(f"{what}: {one_line(error).rstrip('.')}. {fix}".strip()) from error


@contextmanager
def reporting_bugs() -> Iterator[None]:
    """Wraps a whole request, job or command, and logs any unexplained exception as a bug."""
    try:
        yield
    except MemoryError as error:
        raise ExplorerError("This needs too much memory. Try a smaller input.") from error
    except BaseException as error:
        if not _is_unexplained(error):
            raise
        _report_full_disk(error)
        # The error's message may quote the user's text, so only its type is kept.
        frames, kind = traceback.extract_tb(error.__traceback__), type(error).__name__
        log.error("Traceback (most recent call last):\n%s%s", "".join(frames.format()), kind)
        place = next(filter(_is_ours, reversed(frames)))
        raise ProgramError(
            f"This is a fault in Tokenizer Explorer, not in your input ({kind} in "
            f"{Path(place.filename).name}, line {place.lineno}). Please report it."
        ) from None


def _is_unexplained(error: BaseException) -> bool:
    """Whether an exception is a failure with no message for the user. Ctrl-C and cancels aren't."""
    # A Rust panic is no Exception, and its class cannot be imported.
    failure = isinstance(error, Exception | SystemExit) or type(error).__name__ == "PanicException"
    return failure and not isinstance(error, ExplorerError)


def _report_full_disk(error: BaseException) -> None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        folder = Path(error.filename).parent if error.filename else tempfile.gettempdir()
        raise ExplorerError(f"The disk is full, at {folder}. Free some space there.") from None


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(PACKAGE)
