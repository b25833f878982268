"""See how tokenizers cut code and text. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.4.0"
__all__ = [
    "Divergence",
    "Explanation",
    "ExplorerError",
    "Finding",
    "Healed",
    "Kind",
    "Prompt",
    "Region",
    "Report",
    "Tokenization",
    "Tokenizer",
    "TokenizerLike",
    "View",
    "audit",
    "chat",
    "check",
    "compare",
    "count",
    "diff",
    "diff_texts",
    "embeddings",
    "explain",
    "extend",
    "heal",
    "launch",
    "load",
    "neighbours",
    "predict",
    "show",
    "split",
    "surprisal",
    "sweep",
    "train",
    "vocabulary",
]

if TYPE_CHECKING:
    from explorer.api import *
else:

    def __getattr__(name: str) -> object:
        """Imports a name on first use, so that a command or worker imports only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module 'explorer' has no attribute {name!r}")
        return getattr(importlib.import_module("explorer.api"), name)

    def __dir__() -> list[str]:
        return [*__all__, *globals()]
