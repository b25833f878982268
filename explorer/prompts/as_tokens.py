"""The tokens of a text, a prompt or a list of ids, for comparing two of them."""

import operator
from collections.abc import Iterable

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.document import Document, prompt_of
from explorer.prompts.prompt import Prompt
from explorer.prompts.settings import Settings

TextOrTokens = str | Prompt | Tokenization | Iterable[int]


def tokens_of(tokenizer: Tokenizer, given: TextOrTokens, bos_eos: bool) -> Tokenization:
    """The tokens of what is given. `bos_eos` applies only to a text."""
    if isinstance(given, str | bytes):
        return tokenizer.tokenize(given, bos_eos=bos_eos)  # type: ignore[arg-type]
    if isinstance(given, Prompt | Tokenization):
        return given.tokens if isinstance(given, Prompt) else given
    try:
        ids = list(map(operator.index, given))
    except TypeError:
        raise ExplorerError(
            f"This {type(given).__name__} is neither a text nor a flat list of ids. For messages, "
            "give explorer.chat(tok, messages)."
        ) from None
    tokenizer.decode(ids)  # Refuses an id that the tokenizer lacks.
    return prompt_of(tokenizer, Document(str(ids).encode(), Settings(mode="ids"))).tokens
