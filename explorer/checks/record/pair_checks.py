"""The checks of a prompt with its answer, or with the two of a preference pair."""

from collections.abc import Iterator

import numpy as np

from explorer.checks.record import chat_checks
from explorer.checks.registry import REGISTRY, Fault
from explorer.core.findings import NotApplicable
from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import text_at
from explorer.core.wording import quoted
from explorer.prompts.as_in_transformers import require_transformers_ids
from explorer.prompts.subjects import Continuation

CHECKS = REGISTRY["pair"]


@CHECKS.add("error", "Drop the pair, or correct one side.")
def pair_identical(subject: Continuation) -> Iterator[Fault]:
    """The chosen and the rejected side have the same ids, so the pair teaches nothing."""
    ids, other, limit = subject.tokens.ids, subject.other, subject.limit
    if other is not None and np.array_equal(ids, other.ids):
        yield Fault()
    elif other is not None and np.array_equal(ids[:limit], other.ids[:limit]):
        shared = f"The sides share their first {common_prefix_length(ids, other.ids):,} tokens"
        fix = "Raise the limit, or shorten the prompt."
        yield Fault(f"{shared}, so they are the same when truncated to {limit:,}.", fix)


@CHECKS.add("warning", "Give both sides the same messages up to the reply.")
def prompts_differ(subject: Continuation) -> Iterator[Fault]:
    """The two sides answer different prompts, so the pair does not compare two answers."""
    if subject.answer and subject.answer[0]["role"] in ("system", "user"):
        yield Fault()


@CHECKS.add(
    "warning",
    "End the prompt on a token boundary: move a trailing space to the start of the answer.",
)
def boundary_merged(subject: Continuation) -> Iterator[Fault]:
    """The prompt's last token merges with the answer, so training never shows it as in use."""
    prompt, tokens = subject.prompt, subject.tokens
    if prompt is None or not tokens.source.startswith(prompt.source):
        raise NotApplicable("No prompt is known that starts the sequence.")
    at = common_prefix_length(prompt.ids, tokens.ids)
    if at < min(len(prompt), len(tokens)):
        alone, joined = (f"{one.ids[at]} {quoted(text_at(one, at))}" for one in (prompt, tokens))
        message = f"At index {at} the prompt alone has {alone}, but with the answer {joined}."
        yield Fault(message, spans=[(tokens.starts.item(at), tokens.ends.item(at))])


@CHECKS.again(chat_checks.stack_mismatch)
def stack_mismatch(subject: Continuation) -> Iterator[Fault]:
    """For a text with no template, it is not checked if transformers refuses the files."""
    if subject.texts:
        require_transformers_ids(subject.tokenizer)
    yield from ()
