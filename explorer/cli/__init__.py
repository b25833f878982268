"""The command line. Exit status: 0 fine, 1 a check found an error, 2 bad input."""

import io
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from explorer import progress
from explorer.cli.console import complain, show_progress
from explorer.cli.output import Output
from explorer.cli.parser import build_parser
from explorer.errors import ExplorerError, reporting_bugs


class Terminated(KeyboardInterrupt):
    """SIGTERM unwinds a command as Ctrl-C does, which ends its workers and removes its drafts."""


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Decoded text must come out byte for byte, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    with redirect_stdout(Output(sys.stdout)), redirect_stderr(Output(sys.stderr, vital=False)):
        try:
            with _unwinding_on_sigterm():
                return _run(argv)
        except ExplorerError as error:
            complain(str(error))
            return 2
        except Terminated:
            # At once, since a normal exit would wait for any thread that is inside a library.
            signal.raise_signal(signal.SIGTERM)
            return 128 + signal.SIGTERM
        except KeyboardInterrupt:
            complain("Cancelled.")
            return 130


def _run(argv: Sequence[str] | None) -> int:
    try:
        args = build_parser().parse_args(argv)
        with progress.listening(show_progress), reporting_bugs():
            return int(args.command(args) or 0)
    finally:
        sys.stdout.flush()


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    def unwind(*_: object) -> None:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
