"""Reads a command's text, and prints lines, errors and tables."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from explorer.core.errors import ExplorerError, explained
from explorer.core.wording import listed, on_one_line
from explorer.runtime import policy

CLEAR_LINE = "\r\x1b[K"


def say(line: str = "") -> None:
    """Prints one line, with any control character in the user's text spelled out."""
    print(on_one_line(line))


def complain(message: str) -> None:
    print((CLEAR_LINE if sys.stderr.isatty() else "") + on_one_line(message), file=sys.stderr)


def report_skipped(*entries: str) -> None:
    """Prints entries such as "a.pyc: binary", on one line for each reason."""
    names: dict[str, list[str]] = {}
    for name, colon, reason in (entry.partition(": ") for entry in entries):
        names.setdefault(colon + reason, []).append(name)
    for reason, some in names.items():
        complain(f"skipped {listed(some)}{reason}")


def show_progress(message: str, share: float | None) -> None:
    if sys.stderr.isatty():
        print(f"{CLEAR_LINE}{on_one_line(message)}\r", end="", file=sys.stderr, flush=True)
        if sys.stdout.isatty():  # Whatever is printed next wipes the line.
            sys.stdout.write("\x1b[K")


def in_colour() -> bool:
    wanted = sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
    return wanted and not os.environ.get("NO_COLOR")


def read_text(file: str | None, text: str | None = None, limit: int = 0) -> str:
    """The given text, else a file, else standard input. Every byte is kept."""
    if text is not None:
        if file is not None:
            raise ExplorerError("There is both a FILE and --text. Give one of them.")
        name, data = "--text", os.fsencode(text)
    else:
        limit = limit or policy.current().text_bytes
        name = "The input" if file in (None, "-") else str(file)
        with explained(f"{name} cannot be read", "Check the path."):
            stream = sys.stdin.buffer if file in (None, "-") else Path(name).open("rb")  # noqa: SIM115
            with stream:
                data = stream.read(limit + 1)
        policy.require_size(name, len(data), limit, "Give a part of it, or use `count`.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ExplorerError(
            f"{name} is not UTF-8 (byte {error.start:,}). Save it as UTF-8."
        ) from None


def table(rows: Sequence[Sequence[str]], left: int) -> None:
    """Prints a table. The first `left` columns are aligned left, and the rest right."""
    columns = []
    for number, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(on_one_line, column))
        pad, width = str.ljust if number < left else str.rjust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    sys.stdout.write("".join(f"{'  '.join(row).rstrip()}\n" for row in zip(*columns, strict=True)))
