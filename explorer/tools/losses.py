"""Finds the places where a tokenizer loses text."""

from explorer.core.tokens import Kind, Tokenization
from explorer.engines.engine import is_rewritten
from explorer.engines.tokenizer import Tokenizer


def lost_spans(tokenizer: Tokenizer, tokens: Tokenization) -> list[tuple[int, int]]:
    """The byte ranges that are dropped, unknown or spelled otherwise, in order.

    bert on "a Cat" gives [(1, 2), (2, 5)]: it drops the space, and spells "Cat" as "cat".
    """
    spans = list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True))
    lost = {*tokens.dropped, *(spans[index] for index in tokens.of_kind(Kind.UNKNOWN))}
    if tokens.rewritten and tokenizer.vocabulary:
        spellings = tokenizer.vocabulary.spell(tokens.ids)
        for (start, end), spelled in zip(spans, spellings, strict=True):
            if start < end and is_rewritten(tokens.source[start:end], spelled):
                lost.add((start, end))
    return sorted(lost)
