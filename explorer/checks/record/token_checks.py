"""The checks of any record's tokens and loss mask. A docstring says what passing means."""

import re
from collections.abc import Iterator

from explorer.checks.record.check import Fault, check
from explorer.core.invisible import quoted
from explorer.core.tokens import CODE, Kind, readable
from explorer.core.wording import plural
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.engine_cache import cached_on_engine
from explorer.prompts.subjects import Subject


@check(
    "error",
    "No token is trained: there is no reply to train on, or the limit cuts all of it off.",
    "Drop the record, give it a reply, or raise the limit.",
)
def nothing_trained(subject: Subject) -> Iterator[Fault]:
    """Some token within the limit is trained."""
    mask = subject.loss_mask()
    if mask is not None and not mask[: subject.limit].any():
        yield Fault()


@check(
    "error",
    "The limit cuts off the end of a reply, so the model is not taught to stop.",
    "Raise the limit, or drop or shorten the record.",
)
def end_cut_off(subject: Subject) -> Iterator[Fault]:
    """Truncation spares the marker that ends the last reply."""
    if subject.limit is None or len(subject.tokens) <= subject.limit:
        return
    mask = subject.loss_mask()
    if mask is not None and mask[subject.limit :].any() and subject.has_end_marker():
        yield Fault()


@check(
    "error",
    "It starts with BOS twice.",
    "Take BOS out of the record or the template, so that only one of them writes it.",
)
def double_bos(subject: Subject) -> Iterator[Fault]:
    """The ids start with one BOS at most."""
    tokens, tokenizer = subject.tokens, subject.tokenizer
    if len(tokens) > 1 and tokens.ids[0] == tokens.ids[1]:
        bos = [*tokenizer.wrapping()[0], tokenizer.role_id("bos")][0]
        if tokens.ids[0] == bos:
            yield Fault(
                "BOS is doubled: the prompt starts with two.", span=(0, tokens.ends.item(1))
            )


@check("warning", "It is longer than the limit.", "Raise the limit, or shorten the record.")
def too_long(subject: Subject) -> Iterator[Fault]:
    """The record fits within the limit."""
    tokens, mask, limit = subject.tokens, subject.trained, subject.limit
    if limit is not None and len(tokens) > limit:
        lost = "" if mask is None else f", {int(mask[limit:].sum()):,} trained"
        message = f"The limit of {limit:,} cuts off {plural(len(tokens) - limit, 'token')}{lost}."
        yield Fault(message, span=(tokens.starts.item(limit), len(tokens.source)))


@check(
    "warning",
    "Its text spells a special token, which the model may take for a real marker.",
    "Remove the marker from the text.",
)
def special_in_content(subject: Subject) -> Iterator[Fault]:
    """The record's own text spells no special token."""
    if subject.texts and (found := _specials(subject.tokenizer).search("\n".join(subject.texts))):
        yield Fault(f"Its text spells {quoted(found[0])}, which the model may take for a marker.")


@cached_on_engine
def _specials(tokenizer: Tokenizer) -> re.Pattern[str]:
    names = filter(str.strip, tokenizer.facts.specials)
    return re.compile("|".join(map(re.escape, names)) or "(?!)")


@check("warning", "A message says nothing.", "Fill it in, or drop the record.")
def empty_message(subject: Subject) -> Iterator[Fault]:
    """Every message has text, a tool call or another part."""
    if subject.has_blank_message():
        yield Fault()


@check(
    "warning",
    "The tokenizer cannot spell a part of it, so the model never sees that part.",
    "Clean the text, or use a tokenizer with byte fallback.",
)
def unknown_token(subject: Subject) -> Iterator[Fault]:
    """No token is the unknown one, and nothing but whitespace is dropped."""
    tokens, spans = subject.tokens, []
    if (at := tokens.kind_codes.tobytes().find(CODE[Kind.UNKNOWN])) >= 0:
        at //= tokens.kind_codes.itemsize
        spans = [(tokens.starts.item(at), tokens.ends.item(at))]
    elif tokens.dropped_bytes:
        spans = [(start, end) for start, end in tokens.gaps if tokens.source[start:end].strip()]
    for start, end in spans[:1]:
        part = quoted(readable(tokens.source[start:end]))
        message = f"The tokenizer cannot spell {part}, so the model never sees it."
        yield Fault(message, span=(start, end))


CHECKS = [
    nothing_trained,
    end_cut_off,
    double_bos,
    too_long,
    special_in_content,
    empty_message,
    unknown_token,
]
