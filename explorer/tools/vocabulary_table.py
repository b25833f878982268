"""`explorer.vocabulary`: a vocabulary's tokens as a DataFrame."""

import pandas as pd

from explorer.core.frames import Frame
from explorer.loading.build import load
from explorer.loading.tokenizer_like import TokenizerLike
from explorer.tools.vocabulary_search import listing


def vocabulary(
    tok: TokenizerLike, search: str | None = None, pattern: str | None = None
) -> pd.DataFrame:
    """A row for each token whose text holds `search`, in either case, and matches `pattern`."""
    return Frame(listing(load(tok), search, pattern), columns=["id", "piece", "text", "kind"])
