"""The worker process itself: reads a call, answers, and repeats until its parent goes."""

import logging
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress

from explorer import progress
from explorer.errors import ExplorerError, log, reporting_bugs
from explorer.loading.build import tokenizer_for

UNIX = os.name == "posix"
# The user's own code may print, or read its input, so the pipes move out of its way.
CALLS, ANSWERS = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)


class ToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        send("log", record.getMessage())


def send(kind: str, value: object) -> None:
    ANSWERS.write(pickle.dumps((kind, value)))
    ANSWERS.flush()


def die_after(seconds: float) -> None:
    """Ends a worker that hangs while holding the GIL, even if its parent was killed."""
    if UNIX:
        signal.alarm(int(seconds) + 5 if seconds else 0)


def answer(call: bytes) -> None:
    function, spec, args, deadline, loading_deadline = pickle.loads(call)

    def loading(status: str, share: float | None) -> None:
        die_after(loading_deadline)
        send("loading", (status, share))

    if spec is not None:
        die_after(loading_deadline)
        with progress.listening(loading):
            args = (tokenizer_for(spec), *args)
    die_after(deadline)
    send("started", None)
    with progress.listening(lambda status, share: send("progress", (status, share))):
        send("result", function(*args))


def read_calls(calls: queue.SimpleQueue[bytes]) -> None:
    """In a thread, so that the parent's end is noticed in the middle of a call too."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(CALLS))
    os._exit(0)


def serve(memory_cap: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log.addHandler(ToParent())
    log.propagate = False
    if UNIX and memory_cap:
        import resource

        with suppress(ValueError):  # macOS may refuse, and so does a lower hard limit.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=read_calls, args=[calls], daemon=True).start()
    while True:
        try:
            with reporting_bugs():
                answer(calls.get())
        except ExplorerError as error:
            send("error", error)
        die_after(0)


serve(int(sys.argv[1]))
