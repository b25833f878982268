"""The tokenizer that the public API returns: the engines' `Tokenizer`, with a `save` method.

Saving needs nearly every layer, so the method cannot be on the class that those layers import.
"""

import os

from explorer.engines.tokenizer import Tokenizer
from explorer.loading import build
from explorer.loading.tokenizer_like import TokenizerLike


class SavableTokenizer(Tokenizer):
    """A loaded tokenizer. Get one from `explorer.load`."""

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> list[str]:
        """Write a folder that `AutoTokenizer` loads with the same ids. Returns notes on its use."""
        from explorer.tools.design.save import save  # It is slow to import, and seldom needed.

        return save(self, folder, force)


def load(source: TokenizerLike) -> SavableTokenizer:
    """Load a tokenizer by name, Hub repo, path or `file.py:Class`, or adopt a live object."""
    if isinstance(source, SavableTokenizer):
        return source
    tokenizer = build.load(source)
    return SavableTokenizer(tokenizer.name, tokenizer.engine, tokenizer.facts)
