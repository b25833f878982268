"""What reaches the model, for any kind of input."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.errors import ExplorerError
from explorer.tokens import Tokenization, readable


@dataclass(frozen=True)
class Prompt:
    tokens: Tokenization
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def text(self) -> str:
        return readable(self.tokens.source)


class Unsupported(ExplorerError):
    """This tokenizer has no such kind of prompt. That is a fact about it, and not a fault."""
