"""The worker process itself: reads a call, answers, and repeats until its parent goes."""

import gc
import logging
import os
import signal
import sys
import tempfile
import threading
import warnings
from contextlib import suppress
from typing import Any

from explorer import worker
from explorer.core.errors import ExplorerError, LoadingWarning, log, reporting_bugs
from explorer.engines import transformers_internals
from explorer.loading.build import tokenizer_for
from explorer.runtime import progress
from explorer.runtime.child_process import Parent
from explorer.worker.pool import Call

UNIX = os.name == "posix"
parent = Parent()
_asking = threading.Lock()


class ToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        parent.send(("log", record.getMessage()))


def forward_warnings() -> None:
    """Has the parent issue each `LoadingWarning`, as the user sees no worker's output."""
    show_here = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *args: Any, **options: Any) -> None:
        if category is LoadingWarning:
            parent.send(("warning", str(message)))
        else:
            show_here(message, category, *args, **options)

    warnings.showwarning = show


def die_after(seconds: float) -> None:
    """Ends a worker that hangs while holding the GIL, even if its parent was killed."""
    if UNIX:
        signal.alarm(int(seconds) + 5 if seconds else 0)


def ask_parent(call: Call) -> Any:
    with _asking:
        parent.send(("call", call))
        kind, value = parent.receive()
    if kind == "error":
        raise value
    return value


def answer(call: Call, timeout: float, load_timeout: float) -> None:
    def loading(status: str, share: float | None) -> None:
        die_after(load_timeout)
        parent.send(("loading", (status, share)))

    die_after(load_timeout)
    with progress.listening(loading):
        args = (tokenizer_for(call.spec), *call.args) if call.spec else call.args
    die_after(timeout)
    parent.send(("started", None))
    with progress.listening(lambda status, share: parent.send(("progress", (status, share)))):
        result = call.function(*args)
    with _asking:  # A thread that the function left behind may still wait for its reply.
        parent.send(("result", result))


def serve(memory_cap: int) -> None:
    gc.set_threshold(100_000, 50, 100)  # A vocabulary is many objects, and none is garbage.
    log.addHandler(ToParent())
    log.propagate = False
    forward_warnings()
    worker.ask_parent = ask_parent
    if memory_cap:  # Not for a user's class, whose libraries keep caches in the usual folder.
        tempfile.tempdir = parent.folder
        transformers_internals.may_use_torch = False
    if UNIX and memory_cap:
        import resource

        with suppress(ValueError):  # macOS may refuse, and so does a lower hard limit.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
    while True:
        try:
            with reporting_bugs():
                answer(*parent.receive())
        except ExplorerError as error:
            parent.send(("error", error))
        die_after(0)


serve(int(sys.argv[1]))
