"""Standard output that may be a full disk, or a pipe whose reader has left."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from explorer.core.errors import ExplorerError


class Output:
    """Discards output once a pipe is closed, so that the command's exit status stays true."""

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
