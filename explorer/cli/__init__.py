"""The command line. Exit status: 0 no error, 1 an error found, 2 bad input or a check not run."""

import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, NoReturn, TextIO

from explorer.cli.parser import parse
from explorer.core.errors import ExplorerError, reporting_bugs

STOP_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def program() -> NoReturn:
    """The process's entry point: `main`, with settings that a library must not make."""
    # Starting numpy's threads, and garbage collection, would take a third of a short command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 50, 100)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Decoded text must come out byte for byte, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    received: list[int] = []
    with redirect_stdout(Output(sys.stdout)), redirect_stderr(Output(sys.stderr, required=False)):
        try:
            with _unwinding_on_signals(received):
                return _run(sys.argv[1:] if argv is None else argv)
        except BaseException as error:
            from explorer.cli.console import complain

            if received and received[0] != signal.SIGINT:
                # At once, since a normal exit would wait for any thread that is inside a library.
                signal.raise_signal(received[0])
                return 128 + received[0]
            # An interrupted import may end in any exception.
            if received or isinstance(error, KeyboardInterrupt):
                complain("Cancelled.")
                return 130
            if not isinstance(error, ExplorerError):
                raise
            complain(str(error))
            return 2


def _run(argv: Sequence[str]) -> int:
    try:
        args = parse(argv)
        from explorer.cli.console import complain, show_progress
        from explorer.runtime import progress

        with progress.listening(show_progress), reporting_bugs(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(str(message))
            return int(args.command(args) or 0)
    finally:
        sys.stdout.flush()


@contextmanager
def _unwinding_on_signals(received: list[int]) -> Iterator[None]:
    """Makes `kill` and a closed terminal act as Ctrl-C, which ends workers and removes drafts."""

    def unwind(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def retry(lost: "sys.UnraisableHookArgs") -> None:
        """Sends the signal again if its exception was dropped, as it is inside a `__del__`."""
        if received and isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, os.kill, [os.getpid(), received[0]]).start()
        else:
            hook(lost)

    hook, sys.unraisablehook = sys.unraisablehook, retry
    in_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays so.
    heard = [
        one for one in STOP_SIGNALS if in_main_thread and signal.getsignal(one) != signal.SIG_IGN
    ]
    earlier = {one: signal.signal(one, unwind) for one in heard}
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for one, handler in earlier.items():
            signal.signal(one, handler)


class Output:
    """A stream that reports a full disk, and ignores a closed pipe, so the status stays true."""

    def __init__(self, stream: TextIO | None, required: bool = True) -> None:
        self._stream, self._required = stream or io.StringIO(), required

    def write(self, text: str) -> int:
        with self._handling_errors():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._handling_errors():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Otherwise Python would fail again as it exits, on what is still in the buffer.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, self._stream.fileno())
            os.close(nowhere)
            if self._required and not isinstance(error, BrokenPipeError):
                raise ExplorerError(
                    f"The output cannot be written: {error.strerror}. Send it somewhere else."
                ) from None
