"""The checks of any record's tokens and loss mask."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError
from explorer.core.findings import NotApplicable
from explorer.core.tokens import CODE, Kind, readable
from explorer.core.wording import plural, quoted
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.model.checkpoint import NoWeights
from explorer.model.judge import TRAIN_THE_ROWS, Evidence, Weights, with_evidence
from explorer.model.live import LIVE_WEIGHTS, are_about_to_be_learned
from explorer.model.reading import weights_of
from explorer.prompts.subjects import ChatSubject, Subject, TaggedWords
from explorer.prompts.trainer.columns import UNLABELLED
from explorer.prompts.trainer.id_subject import IdSubject
from explorer.prompts.trainer.other_columns import placeholders_of

CHECKS, WORD_CHECKS = REGISTRY["record"], REGISTRY["words"]
# An audit has millions of records, so the folder is looked at again only this often.
LOOK_AGAIN_SECONDS = 5
NO_LABELS = Fault(
    "The batches have no labels, so the model gives no loss and training crashes.",
    "Use a collator that makes them, such as DataCollatorForLanguageModeling.",
)


@CHECKS.add("error", "Drop the record, give it a reply, or raise the limit.")
def nothing_trained(subject: Subject) -> Iterator[Fault]:
    """No token is trained: there is no reply to train on, or the limit cuts all of it off.

    *Chat* takes a chat that waits for a reply as a request, and does not report this.
    """
    mask = subject.loss_mask()
    if mask is not None and not mask[: subject.limit].any():
        is_unlabelled = isinstance(subject, IdSubject) and UNLABELLED in (subject.columns or ())
        yield NO_LABELS if is_unlabelled else Fault()


@CHECKS.add("error", "Raise the limit, or drop or shorten the record.")
def end_cut_off(subject: Subject) -> Iterator[Fault]:
    """The limit cuts off the end of a reply, so the model is not taught to stop."""
    if subject.limit is None or len(subject.tokens) <= subject.limit:
        return
    mask = subject.loss_mask()
    if mask is not None and mask[subject.limit :].any() and subject.has_end_marker():
        yield Fault()


@CHECKS.add(
    "error", "Take BOS out of the record or the template, so that only one of them writes it."
)
def double_bos(subject: Subject) -> Iterator[Fault]:
    """The sequence starts with BOS twice."""
    tokens, tokenizer = subject.tokens, subject.tokenizer
    if len(tokens) > 1 and tokens.ids[0] == tokens.ids[1]:
        bos = [*tokenizer.wrapping()[0], tokenizer.role_id("bos")][0]
        if tokens.ids[0] == bos:
            yield Fault(
                "BOS is doubled: the prompt starts with two.", spans=[(0, tokens.ends.item(1))]
            )


@CHECKS.add("warning", "Raise the limit, or shorten the record.")
def too_long(subject: Subject) -> Iterator[Fault]:
    """The record is longer than the limit."""
    tokens, mask, limit = subject.tokens, subject.trained, subject.limit
    if limit is None:
        raise NotApplicable("No limit was given.")
    if len(tokens) > limit:
        lost = "" if mask is None else f", {int(mask[limit:].sum()):,} trained"
        message = f"The limit of {limit:,} cuts off {plural(len(tokens) - limit, 'token')}{lost}."
        yield Fault(message, spans=[(tokens.starts.item(limit), len(tokens.source))])


@CHECKS.add("warning", "Remove the marker from the text.")
def special_in_content(subject: Subject) -> Iterator[Fault]:
    """The record's text spells a special token, which the model may take for a real marker.

    A plain text may start with BOS and end with EOS. A placeholder for an image is no fault.
    """
    if (texts := subject.own_texts()) is None:
        raise NotApplicable("There is no text of its own in which a marker would be read as one.")
    for found in _specials(subject.tokenizer).findall("\n".join(texts)):
        if not any(found in placeholders for placeholders in placeholders_of(subject).values()):
            yield Fault(f"Its text spells {quoted(found)}, which the model may take for a marker.")
            return


@cached_on_engine
def _specials(tokenizer: Tokenizer) -> re.Pattern[str]:
    names = filter(str.strip, tokenizer.facts.specials)
    return re.compile("|".join(map(re.escape, names)) or "(?!)")


@CHECKS.add("warning", "Fill it in, or drop the record.")
def empty_message(subject: Subject) -> Iterator[Fault]:
    """A message says nothing."""
    if not isinstance(subject, ChatSubject) and subject.own_texts() is None:
        raise NotApplicable("There are no messages or texts.")
    if subject.has_blank_message():
        yield Fault()


@CHECKS.add("warning", "Clean the text, or use a tokenizer with byte fallback.")
def unknown_token(subject: Subject) -> Iterator[Fault]:
    """The tokenizer cannot spell a part of the record, so the model never sees that part."""
    tokens, spans = subject.tokens, []
    if (at := tokens.kind_codes.tobytes().find(CODE[Kind.UNKNOWN])) >= 0:
        at //= tokens.kind_codes.itemsize
        spans = [(tokens.starts.item(at), tokens.ends.item(at))]
    elif tokens.dropped_bytes:
        spans = [(start, end) for start, end in tokens.dropped if tokens.source[start:end].strip()]
    for start, end in spans[:1]:
        part = quoted(readable(tokens.source[start:end]))
        message = f"The tokenizer cannot spell {part}, so the model never sees it."
        yield Fault(message, spans=[(start, end)])


@CHECKS.add("warning", "Shorten or split the record, or give the limit that you train with.")
def beyond_model_length(subject: Subject) -> Iterator[Fault]:
    """The record is longer than the length that the model is used with."""
    tokens, facts, length = subject.tokens, subject.tokenizer.facts, subject.model_length()
    if subject.limit is not None or not length:
        raise NotApplicable("A limit was given, or the model states no length.")
    if len(tokens) > length:
        stated = f"{facts.max_length_source} limits the model to {length:,}"
        span = tokens.starts.item(length), len(tokens.source)
        yield Fault(f"It has {len(tokens):,} tokens, and {stated}.", spans=[span])


@WORD_CHECKS.add("error", "Drop the word with its tag, or align the tags by word_ids().")
def word_without_token(subject: TaggedWords) -> Iterator[Fault]:
    """A word gets no token, so its tag is lost, and later tags may shift by one."""
    for index, (start, end) in subject.lost_words[:1]:
        word = ascii(subject.tokens.source[start:end].decode())
        yield Fault(f"The word at index {index}, {word}, gets no token.", spans=[(start, end)])


@CHECKS.add("error", TRAIN_THE_ROWS)
def untrained_token(subject: Subject) -> Iterator[Fault]:
    """The record has a token that the model seems never to have learned, by its weights."""
    tokenizer, tokens = subject.tokenizer, subject.tokens
    weights = LIVE_WEIGHTS.get(tokenizer.engine)
    if isinstance(tokenizer.facts.checkpoint, Path):
        weights = _weights_or_why_not(tokenizer, time.monotonic() // LOOK_AGAIN_SECONDS)
    if isinstance(weights, str):
        raise ExplorerError(weights)
    if weights is None:
        raise NotApplicable("There are no weights in a local folder.")
    ids = tokens.ids[: subject.limit]
    # An id that is out of range has a check of its own.
    is_known = (ids >= 0) & (ids < len(weights.evidence))
    places = np.flatnonzero(is_known & (weights.evidence.take(ids, mode="clip") <= Evidence.GROUP))
    if len(places):
        untrained = np.unique(ids[places])
        message = f"It has {with_evidence(tokenizer, weights, untrained)}"
        span = int(tokens.starts[places[0]]), int(tokens.ends[places[0]])
        is_new = are_about_to_be_learned(weights, untrained)
        yield Fault(message, severity="warning" if is_new else "error", spans=[span])


@cached_on_engine
def _weights_or_why_not(tokenizer: Tokenizer, period: float) -> Weights | str | None:
    try:
        return weights_of(tokenizer)
    except NoWeights:
        return None
    except ExplorerError as error:
        return str(error)
