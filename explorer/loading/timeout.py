"""A timeout, with progress reports, around network calls that have neither."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from explorer.runtime import progress

Result = TypeVar("Result")


def with_timeout(doing: str, call: Callable[[], Result], seconds: float) -> Result:
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # A daemon thread, so that a stuck call does not keep the program alive.
    threading.Thread(target=work, daemon=True).start()
    start = time.monotonic()
    while not outcome.done():
        waited = time.monotonic() - start
        if waited > seconds:
            raise TimeoutError(f"no answer in {seconds:g} seconds")
        progress.report(f"{doing}… {waited:.0f} s")
        wait([outcome], timeout=0.25)
    return outcome.result()
