"""Tells a tokenizer's refusal of a probe from a failure that says nothing about the probe."""

from collections.abc import Iterator
from contextlib import contextmanager

from explorer.core.errors import ExplorerError, Stopped
from explorer.engines.engine import ServerUnavailable

OUTAGES = (Stopped, ServerUnavailable)


@contextmanager
def skipping_refusal() -> Iterator[None]:
    """As `suppress(ExplorerError)`, but a timeout or a server's outage still stops the check."""
    try:
        yield
    except OUTAGES:
        raise
    except ExplorerError:
        pass
