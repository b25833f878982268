"""A record's columns that its tokens were not made from: media, KTO's label, and unread ones."""

from collections.abc import Iterable, Iterator
from typing import Any

from explorer.core.wording import listed
from explorer.prompts.chat.messages import KNOWN_KEYS, texts_of
from explorer.prompts.chat.request import MEDIA
from explorer.prompts.subjects import ChatSubject, Subject
from explorer.prompts.trainer.columns import Record

# KTO's name for the column, and LLaMA-Factory's.
VERDICTS = ("label", "kto_tag")
# The keys under which a content part holds its own image, and so takes none from a column.
PAYLOADS = ("url", "path", "base64")


def others_of(subject: Subject) -> Record:
    given = subject.chat.request.others if isinstance(subject, ChatSubject) else {}
    return {**given, **subject.others}


def unread_columns(subject: Subject) -> Record:
    """The columns that nothing read. A key of the messages counts as one: `messages[].train`."""
    unread = others_of(subject)
    if isinstance(subject, ChatSubject):
        if subject.is_request:  # Its other keys are a server's options.
            return {}
        ignored, messages = subject.chat.format_.unread, subject.chat.request.messages
        unread = {name: value for name, value in unread.items() if ignored({name})}
        for message in messages:
            for key in sorted(ignored(message.keys() - KNOWN_KEYS), key=str):
                unread[f"messages[].{key}"] = message[key]
    read = {*MEDIA, *(VERDICTS if unread and kto_verdict(subject) else ())}
    return {str(name): value for name, value in unread.items() if name not in read}


def unread_sentence(names: Iterable[str]) -> str:
    return f"Columns not read: {listed([name[:40] for name in dict.fromkeys(names)], 12)}."


def column_notes(subject: Subject) -> Iterator[str]:
    """The notes on a record's other columns, for the view of that one record."""
    if verdict := kto_verdict(subject):
        yield f"By its label, KTO takes the answer as {verdict}."
    if unread := unread_columns(subject):
        yield unread_sentence(unread)


def kto_verdict(subject: Subject) -> str:
    """Whether KTO takes the answer as "desirable" or "undesirable". Empty for other records."""
    if (others := others_of(subject)).keys().isdisjoint(VERDICTS):
        return ""
    given = next(str(others[key]).lower() for key in VERDICTS if key in others)
    # A whole text with a label is a classifier's.
    if subject.trained is None or subject.trained[1:].all():
        return ""
    return "desirable" if given in ("true", "1") else "undesirable" * (given in ("false", "0"))


def placeholders_of(subject: Subject) -> dict[str, set[str]]:
    """For each of the record's columns of media, the texts that stand for one of its entries."""
    if (others := others_of(subject)).keys().isdisjoint(MEDIA):
        return {}
    named = subject.tokenizer.facts.named_tokens
    return {
        f"{kind}s": {f"<{kind}>", f"<|{kind}_pad|>", named.get(f"{kind}_token", f"<{kind}>")}
        for kind in (column.removesuffix("s") for column in MEDIA if column in others)
    }


def media_counts(subject: Subject) -> Iterator[tuple[str, int, int]]:
    """Each column of media, with its number of placeholders and its number of entries."""
    for column, placeholders in placeholders_of(subject).items():
        texts = list(subject.texts) or [subject.tokens.source.decode(errors="ignore")]
        parts = []
        if isinstance(subject, ChatSubject):
            messages = subject.chat.request.messages
            texts = [text for message in messages for text in texts_of(message)]
            contents = [message.get("content") for message in messages]
            parts = [part for content in contents if isinstance(content, list) for part in content]
        found = sum(text.count(placeholder) for text in texts for placeholder in placeholders)
        found += sum(_is_placeholder(part, column.removesuffix("s")) for part in parts)
        entries = others_of(subject)[column]
        yield column, found, len(entries) if isinstance(entries, list) else int(bool(entries))


def _is_placeholder(part: dict[str, Any], kind: str) -> bool:
    return part.get("type") == kind and not any(map(part.get, (kind, *PAYLOADS)))
