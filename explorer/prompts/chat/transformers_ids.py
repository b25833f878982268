"""The ids that transformers' own tokenizer gives a chat, where they may not be the file's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Tokenization
from explorer.engines.engine import classified
from explorer.engines.rebuilt_pipeline import Difference, RebuiltPipeline
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.readers import transformers_object
from explorer.prompts.chat.request import Request
from explorer.prompts.engine_cache import cached_on_engine


def transformers_difference(tokenizer: Tokenizer, tokens: Tokenization) -> Difference | None:
    """Where `AutoTokenizer` gives a text other ids than these, if it does."""
    if tokenizer.facts.by_transformers or not tokenizer.facts.transformers_class:
        return None
    pipeline = _pipeline(tokenizer)
    if isinstance(pipeline, str):
        raise ExplorerError(pipeline)
    return pipeline.difference(tokens) if pipeline else None


@cached_on_engine
def _pipeline(tokenizer: Tokenizer) -> RebuiltPipeline | str | None:
    """transformers' pipeline for a tokenizer, or why it failed to load, which is cached too."""
    try:
        real = transformers_object(tokenizer)
    except ExplorerError as error:
        return str(error)
    return None if real is None else RebuiltPipeline(tokenizer.engine, real)


def sanitized(
    tokenizer: Tokenizer, text: str, request: Request, options: Mapping[str, Any]
) -> Tokenization:
    """A rendered chat's tokens, with the control tokens in its messages encoded as plain text."""
    real, vocabulary = transformers_object(tokenizer), tokenizer.vocabulary
    if real is None or vocabulary is None:
        raise ExplorerError("sanitize_control_tokens needs a model's folder. Name that.")
    with explained("transformers cannot sanitize this chat"):
        found = real.apply_chat_template(
            list(request.messages), return_dict=False, sanitize_control_tokens=True, **options
        )
    source, ids = text.encode(), np.array(found, np.int64)
    spans = align.by_search_alone(source, vocabulary.spell(ids))
    return tokenizer.tokenization(source, classified(vocabulary, source, ids, spans))
