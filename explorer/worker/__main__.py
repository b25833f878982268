"""The worker process itself: reads a call, answers, and repeats until its parent goes."""

import os
import pickle
import signal
import sys
from contextlib import suppress

from explorer import progress
from explorer.errors import ExplorerError, explained
from explorer.loading.build import tokenizer_for

UNIX = os.name == "posix"


def serve(memory_cap: int) -> None:
    # The user's own code may print, or read its input, so the pipes move out of its way.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if UNIX and memory_cap:
        import resource

        os.nice(19)
        with suppress(ValueError):  # macOS may refuse, and so does a lower hard limit.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))

    def send(kind: str, value: object, alarm: float) -> None:
        if UNIX:  # Ends a hung worker even if its parent was killed.
            signal.alarm(int(alarm) + 5 if alarm else 0)
        answers.write(pickle.dumps((kind, value)))
        answers.flush()

    def answer() -> None:
        function, spec, args, deadline = pickle.load(calls)
        if UNIX:
            signal.alarm(int(deadline) + 5)
        try:
            with explained("This could not be done"):
                if spec is not None:
                    with progress.listening(lambda text: send("downloading", text, deadline)):
                        args = (tokenizer_for(spec), *args)
                with progress.listening(lambda text: send("progress", text, deadline)):
                    send("result", function(*args), 0)
        except ExplorerError as error:
            send("error", str(error), 0)

    with suppress(EOFError, BrokenPipeError):
        while True:
            answer()


serve(int(sys.argv[1]))
