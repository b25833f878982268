"""Whether a record's ids are known to be those of transformers."""

from explorer.core.tokens import Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.as_in_transformers import require_transformers_ids


def transformers_difference(tokenizer: Tokenizer, tokens: Tokenization) -> None:
    require_transformers_ids(tokenizer)
