"""Chat formats that a model's maker defines in a library, and not in a template."""

from collections.abc import Sequence

import numpy as np

from explorer import align
from explorer.engines.engine import classified
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat_format import Rendering, with_parts_joined
from explorer.inputs.request import Message
from explorer.tokens import Tokenization


def spelled(tokenizer: Tokenizer, ids: Sequence[int], unspaced: int | None = None) -> Tokenization:
    """A library's ids, over the text that they spell.

    The token at index `unspaced` starts with a word-start mark that is no space of the text.
    """
    vocabulary, numbers = tokenizer.vocabulary, np.array(ids, np.int64)
    assert vocabulary
    spellings = vocabulary.spell(numbers)
    if unspaced is not None:
        spellings[unspaced] = spellings[unspaced].removeprefix(b" ")
    source = b"".join(spellings)
    spans = align.end_to_end(np.fromiter(map(len, spellings), np.int64, len(spellings)))
    encoded = classified(vocabulary, source, numbers, spans)
    return Tokenization(source, numbers, *spans, encoded.kind_codes, tokenizer.engine.piece)


def rendering_of(tokenizer: Tokenizer, ids: Sequence[int]) -> Rendering:
    tokens = spelled(tokenizer, ids)
    return Rendering(tokens.source.decode(), tokens=tokens)


def text_of(message: Message) -> str:
    content = with_parts_joined(message).get("content", "")
    if not isinstance(content, str):
        raise ExplorerError("Only text can be counted here. Remove the other content parts.")
    return content
