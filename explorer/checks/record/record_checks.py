"""The checks of length, pairs, completions and tagged words. A docstring says what passes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from explorer.checks.record import chat_checks
from explorer.checks.record.check import Fault, check
from explorer.core.invisible import quoted
from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import CODE, Kind, text_at
from explorer.prompts.subjects import Continuation, Subject, TaggedWords


@check(
    "warning",
    "It is longer than the length that the model is used with.",
    "Shorten or split the record, or give the limit that you train with.",
)
def beyond_model_length(subject: Subject) -> Iterator[Fault]:
    """With no limit given, the record fits the model's own length."""
    tokens, facts = subject.tokens, subject.tokenizer.facts
    if subject.limit is None and facts.max_length and len(tokens) > facts.max_length:
        stated = f"{facts.max_length_source} limits the model to {facts.max_length:,}"
        span = tokens.starts.item(facts.max_length), len(tokens.source)
        yield Fault(f"It has {len(tokens):,} tokens, and {stated}.", span=span)


@check(
    "error",
    "The chosen and the rejected side have the same ids, so the pair teaches nothing.",
    "Drop the pair, or correct one side.",
)
def pair_identical(subject: Continuation) -> Iterator[Fault]:
    """The two sides differ within the limit."""
    ids, other, limit = subject.tokens.ids, subject.other, subject.limit
    if other is not None and np.array_equal(ids, other.ids):
        yield Fault()
    elif other is not None and np.array_equal(ids[:limit], other.ids[:limit]):
        shared = f"The sides share their first {common_prefix_length(ids, other.ids):,} tokens"
        fix = "Raise the limit, or shorten the prompt."
        yield Fault(f"{shared}, so they are the same when truncated to {limit:,}.", fix)


@check(
    "warning",
    "The two sides answer different prompts, so the pair does not compare two answers.",
    "Give both sides the same messages up to the reply.",
)
def prompts_differ(subject: Continuation) -> Iterator[Fault]:
    """The sides of a pair of chats part at a reply."""
    if subject.answer and subject.answer[0]["role"] in ("system", "user"):
        yield Fault()


@check(
    "warning",
    "The prompt's last token merges with the answer, so training never shows the prompt as used.",
    "End the prompt on a token boundary: move a trailing space to the start of the answer.",
)
def boundary_merged(subject: Continuation) -> Iterator[Fault]:
    """The prompt's own ids are the start of the whole sequence's."""
    prompt, tokens = subject.prompt, subject.tokens
    if prompt is None or not tokens.source.startswith(prompt.source):
        return
    at = common_prefix_length(prompt.ids, tokens.ids)
    if at < min(len(prompt), len(tokens)):
        alone, joined = (f"{one.ids[at]} {quoted(text_at(one, at))}" for one in (prompt, tokens))
        message = f"At index {at} the prompt alone has {alone}, but with the answer {joined}."
        yield Fault(message, span=(tokens.starts.item(at), tokens.ends.item(at)))


@check(
    "error",
    "A word gets no token, so its tag is lost, and later tags may shift by one.",
    "Drop the word with its tag, or align the tags by word_ids().",
)
def word_without_token(subject: TaggedWords) -> Iterator[Fault]:
    """Every word has a token."""
    for index, (start, end) in subject.lost_words[:1]:
        word = ascii(subject.tokens.source[start:end].decode())
        yield Fault(f"The word at index {index}, {word}, gets no token.", span=(start, end))


@chat_checks.stack_mismatch.again
def stack_mismatch(subject: Continuation) -> Iterator[Fault]:
    """`AutoTokenizer` gives a text that we encoded ourselves the same ids."""
    if subject.texts:
        tokens = subject.tokens
        own = (tokens.starts < tokens.ends) | (tokens.kind_codes != CODE[Kind.SPECIAL])
        columns = {name: getattr(tokens, name)[own] for name in ("ids", "starts", "ends")}
        yield from chat_checks.ids_differ(subject.tokenizer, replace(tokens, **columns))


CONTINUATION_CHECKS = [pair_identical, prompts_differ, boundary_merged, stack_mismatch]
