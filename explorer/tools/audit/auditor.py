"""Audits a batch of records: each one's length, trained tokens and findings."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from explorer.checks.record.chat_checks import TEMPLATE_ERROR
from explorer.checks.record.column_checks import media_count
from explorer.checks.record.run import merged, run_checks
from explorer.checks.registry import Fault
from explorer.core.errors import ExplorerError, ServerUnavailable, Stopped
from explorer.core.findings import Finding
from explorer.core.tokens import Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.rendered_chat import RenderedChat, format_for
from explorer.prompts.chat.request import Request, request_of
from explorer.prompts.layouts import excerpt_of
from explorer.prompts.prompt import Unsupported
from explorer.prompts.subjects import ChatSubject
from explorer.prompts.trainer.columns import IN_BATCH
from explorer.prompts.trainer.examples import (
    Example,
    Template,
    TemplateFailed,
    example_of,
    rendered,
)
from explorer.prompts.trainer.id_subject import IdSubject
from explorer.prompts.trainer.mask_rule import Rule
from explorer.prompts.trainer.other_columns import kto_verdict, media_counts, unread_columns

ENCODED_AT_ONCE = 128
Result = TypeVar("Result")


class Reading(NamedTuple):
    """How a record was read and checked. A million records share a handful of these."""

    # How its mask was made: an Example's shape, or for a chat its mask's source.
    basis: str = ""
    # The codes of the checks that passed, and of those that found only `info`.
    passed: tuple[str, ...] = ()
    noted: tuple[str, ...] = ()
    # The code of each check that did not look, and why.
    skipped: tuple[tuple[str, str], ...] = ()
    # What the tokenizer cannot tell.
    notes: tuple[str, ...] = ()
    unread_columns: tuple[str, ...] = ()
    # Whether its text has a placeholder for an image, a video or an audio.
    has_placeholders: bool = False
    # Whether it is ids as they are before a collator pads, cuts and masks them.
    is_uncollated: bool = False
    # What the mask of a chat's ids trains.
    rule: Rule = Rule()


# Equal readings are one object, which a batch's results pickle once.
_reading = lru_cache(256)(Reading)


class Audited(NamedTuple):
    """One record's counts before truncation. `cut` is the trained tokens past the limit."""

    tokens: int
    # None where there is no mask, as when the replies cannot be found.
    trained: int | None
    cut: int
    # Errors and warnings.
    findings: Sequence[Finding]
    # The checks that could not run, and why.
    broken: Mapping[str, str]
    # The lengths of a pair's sides.
    sides: Sequence[int] = ()
    reading: Reading = Reading()
    layout: str = "(the template fails)"
    # Its text with its mask. Only the first record of each layout in a batch has one.
    excerpt: str = ""
    # That its media have no placeholder. It is an error only if other records have some.
    unplaced: Finding | None = None

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.code for finding in self.findings))


def examine(tokenizer: Tokenizer, pickled: list[bytes], *options: Any) -> list[Audited | str]:
    """`audit_records` on pickled records, as a worker gets them."""
    try:
        return audit_records(tokenizer, list(map(pickle.loads, pickled)), *options)
    except ServerUnavailable:
        raise
    except ExplorerError as error:
        raise ExplorerError(f"{tokenizer.name}: {error}") from None


def audit_records(
    tokenizer: Tokenizer,
    records: Sequence[Any],
    limit: int | None = None,
    template: Template = None,
) -> list[Audited | str]:
    """One result for each record, or the reason that it cannot be audited."""
    if template:
        format_for(tokenizer, template)  # A wrong name is no record's fault.
    auditor = Auditor(tokenizer, limit, template)
    results: list[Audited | str] = []
    for start in range(0, len(records), ENCODED_AT_ONCE):
        some = records[start : start + ENCODED_AT_ONCE]
        chats = [auditor.attempt(auditor.begin, record) for record in some]
        auditor.encode([chat for chat in chats if isinstance(chat, RenderedChat)])
        results += [
            auditor.attempt(auditor.finish, chat) if isinstance(chat, RenderedChat) else chat
            for chat in chats
        ]
    return results


class Auditor:
    """Audits records. A chat takes two steps, so that many can be encoded in one call."""

    def __init__(self, tokenizer: Tokenizer, limit: int | None, template: Template) -> None:
        self._tokenizer, self._limit, self._template = tokenizer, limit, template
        self._encoded: dict[str, Tokenization] = {}
        self._layouts: set[str] = set()

    def attempt(self, step: Callable[[Any], Result], record: Any) -> Result | Audited | str:
        """The step's result, or why it failed. Only a fault that no record causes is raised."""
        try:
            return step(record)
        except ServerUnavailable:
            raise
        except Unsupported as error:
            raise Unsupported(
                f"{error} To join a prompt and a completion without one, turn the template off: "
                "tick its box in the page, or give --no-template or template=False."
            ) from None
        except TemplateFailed as error:
            return Audited(0, 0, 0, [TEMPLATE_ERROR.finding(Fault(str(error)))], {})
        except Stopped as error:
            self._require_template_ends()
            return str(error)
        except ExplorerError as error:
            return str(error)

    def begin(self, record: Any) -> RenderedChat | Audited:
        if example := example_of(self._tokenizer, record, self._template, self._limit):
            return self._audited(example)
        return rendered(self._tokenizer, request_of(record), self._template)

    def encode(self, chats: Sequence[RenderedChat]) -> None:
        """Encodes the chats in one call. If that fails, `finish` encodes each alone."""
        texts = [chat.rendering.text for chat in chats if chat.rendering.tokens is None]
        try:
            encoded = chats[0].format_.tokenizer.tokenize_many(texts, "parse") if texts else []
            self._encoded = dict(zip(texts, encoded, strict=True))
        except ExplorerError:
            self._encoded = {}

    def finish(self, chat: RenderedChat) -> Audited:
        subject = ChatSubject.of(chat, self._encoded.get(chat.rendering.text), self._limit)
        return self._audited(Example("chat", [subject]))

    def _audited(self, example: Example) -> Audited:
        layout = " | ".join(dict.fromkeys(one.layout() for one in example.sequences))
        first, excerpt = example.sequences[0], ""
        if verdict := kto_verdict(first):
            layout = f"{verdict}: {layout}"
        if layout not in self._layouts:
            self._layouts.add(layout)
            excerpt = excerpt_of(*first.within_limit())
        return _checked(example, layout, excerpt)

    def _require_template_ends(self) -> None:
        """Raises if the template hangs on a plain chat too, so that no more records wait for it."""
        with suppress(TemplateFailed, Unsupported):
            greeting = Request([{"role": "user", "content": "Hi"}])
            rendered(self._tokenizer, greeting, self._template or None)


def _checked(example: Example, layout: str, excerpt: str) -> Audited:
    first, facts, cut = example.sequences[0], example.sequences[0].tokenizer.facts, 0
    subjects = (*example.boundaries, *example.sequences, *example.origins)
    report = merged(list(map(run_checks, subjects)))
    for subject in example.sequences:
        if subject.limit and subject.trained is not None:
            cut += int(subject.trained[subject.limit :].sum())
    basis = first.chat.mask_source or "" if isinstance(first, ChatSubject) else example.shape
    sides = [len(side.tokens) for side in example.sequences] if example.is_pair else ()
    notes = tuple(facts.notes)
    if facts.renders_requests and isinstance(first, ChatSubject) and first.chat.rendering.notes:
        notes += (*first.chat.rendering.notes, "To audit training, name the checkpoint.")
    findings = tuple(finding for finding in report if finding.severity != "info")
    counts = example.length(), example.trained(), cut
    infos = {finding.code: finding for finding in report if finding.severity == "info"}
    unplaced = infos.pop(media_count.code, None)
    skipped = tuple(one for one in report.skipped.items() if one[0] not in report.broken)
    has_placeholders = any(found for _, found, _ in media_counts(first))
    is_uncollated = isinstance(first, IdSubject) and IN_BATCH not in (first.columns or ())
    columns = tuple(unread_columns(first)), has_placeholders, is_uncollated
    rule = first.known_rule() if isinstance(first, IdSubject) else Rule()
    reading = _reading(basis, tuple(report.passed), tuple(infos), skipped, notes, *columns, rule)
    return Audited(*counts, findings, report.broken, sides, reading, layout, excerpt, unplaced)
