"""The type of every `tok` argument in the public interface: whatever `load` takes."""

import os
from collections.abc import Callable
from typing import Any, Protocol


class EncodesAndDecodes(Protocol):
    """A loaded tokenizer: ours, a library's, or an object of the user's own class."""

    @property
    def encode(self) -> Callable[..., Any]: ...

    @property
    def decode(self) -> Callable[..., Any]: ...


# A name or a path, a loaded tokenizer, or a class or function that makes one.
TokenizerLike = str | os.PathLike[str] | EncodesAndDecodes | Callable[[], EncodesAndDecodes]
