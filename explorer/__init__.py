"""See how tokenizers cut code and text. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.0"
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
    "split",
    "train",
    "vocabulary",
]

if TYPE_CHECKING:
    from explorer.api import *
    from explorer.model.api import embeddings, neighbours
    from explorer.tools.audit.data_set import audit
    from explorer.tools.vocabulary_table import vocabulary
else:
    # The rest are in `api`. These stay out of it because they import pandas, which is slow.
    _MODULES = {
        "audit": "tools.audit.data_set",
        "embeddings": "model.api",
        "neighbours": "model.api",
        "vocabulary": "tools.vocabulary_table",
    }

    def __getattr__(name: str) -> object:
        """Imports a name on first use, so that a command or worker imports only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module 'explorer' has no attribute {name!r}")
        return getattr(importlib.import_module(f"explorer.{_MODULES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *globals()]
