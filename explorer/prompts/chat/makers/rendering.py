"""What the makers' formats share: texts for their libraries, and tokens from their ids."""

import json
from collections.abc import Sequence

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization, without_surrogates
from explorer.engines.engine import classified
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.format import Rendering, with_parts_joined
from explorer.prompts.chat.messages import Message

ONLY_TEXT = "Only text can be counted here. Remove the other content parts."


def spelled(tokenizer: Tokenizer, ids: Sequence[int], unspaced: int | None = None) -> Tokenization:
    """A `Tokenization` of a library's ids, whose source is the text that they spell.

    The token at index `unspaced` starts with a word-start mark that is not a space in the text.
    """
    vocabulary, numbers = tokenizer.required_vocabulary(), np.array(ids, np.int64)
    spellings = vocabulary.spell(numbers)
    if unspaced is not None:
        spellings[unspaced] = spellings[unspaced].removeprefix(b" ")
    source = b"".join(spellings)
    spans = align.end_to_end(np.fromiter(map(len, spellings), np.int64, len(spellings)))
    return tokenizer.tokenization(source, classified(vocabulary, source, numbers, spans))


def rendering_of(tokenizer: Tokenizer, ids: Sequence[int]) -> Rendering:
    tokens = spelled(tokenizer, ids)
    return Rendering(tokens.source.decode(), tokens=tokens)


def text_of(message: Message) -> str:
    """A message's content as one text. A tool's result of another type is written as JSON."""
    content = with_parts_joined(message).get("content", "")
    if isinstance(content, list):
        raise ExplorerError(ONLY_TEXT)
    return as_text(content)


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return without_surrogates(text)[0]
