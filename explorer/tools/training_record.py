"""The `Prompt` of a record that is no chat, as Chat, `chat` and `explorer.chat` show it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from explorer.checks.record.chat_checks import option_ignored
from explorer.checks.record.run import merged, run_checks
from explorer.checks.registry import Fault
from explorer.core.errors import ExplorerError
from explorer.core.findings import Report
from explorer.core.tokens import (
    CODE,
    ROLES,
    Flags,
    IdRows,
    Kind,
    Label,
    Labelled,
    LabelledIds,
    Remark,
    Tokenization,
)
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.prompt import MaskSource, Prompt, Span
from explorer.prompts.subjects import Subject
from explorer.prompts.trainer.batches import split
from explorer.prompts.trainer.columns import IGNORED, SIDES, without_arrays
from explorer.prompts.trainer.examples import Example, Template, example_of
from explorer.prompts.trainer.id_row import laid_out
from explorer.prompts.trainer.id_subject import IdSubject
from explorer.prompts.trainer.other_columns import column_notes

# By shape: where the loss mask comes from, in a word and at the end of a sentence.
MASKS: dict[str, tuple[MaskSource, str]] = {
    "ids": ("labels", ", by the labels."),
    "encoder ids": ("labels", ", by labels that need not be the ids, as in BERT or T5."),
    "unlabelled ids": ("inferred", ": there are no labels."),
    "chat": ("inferred", ": the replies of each side."),
    "text": ("text", ": a plain text has no template and no mask."),
    "completion": ("inferred", ": what follows the prompt, with no template."),
    "words": ("inferred", ": the first token of each word."),
}


def record_prompt(
    tokenizer: Tokenizer,
    value: Any,
    template: Template,
    limit: int | None,
    bos_eos: bool = False,
    generate: bool | None = None,
) -> Prompt | None:
    """The record's prompt, with a line for each of its sequences. None for a chat."""
    if isinstance(value, dict) and value.get("chat_template") is False:
        template = False
    records = split(without_arrays(value))
    found = [example_of(tokenizer, record, template, limit, bos_eos) for record in records]
    if not (examples := list(filter(None, found))):
        return None
    if len(examples) < len(found):
        raise ExplorerError("These are several records, and some are chats. Give one at a time.")
    subjects = [subject for example in examples for subject in example.sequences]
    roles = [
        side if example.is_pair else ""
        for example in examples
        for side in SIDES[: len(example.sequences)]
    ]
    tokens, offsets = stacked(subjects, roles)
    first, *others = subjects
    if not (others or isinstance(first, IdSubject)):  # Lines would hide any text that is dropped.
        tokens = Labelled.of(first.tokens, np.zeros(len(tokens), np.uint8), first.trained, limit)
    reports: list[Report] = []
    for number, example in enumerate(examples, 1):
        for subject in example.sequences if examples[1:] else ():
            if isinstance(subject, IdSubject):
                subject.place += f" of sequence {number}"
        reports += map(findings_at, example.boundaries, offsets)
        reports += map(findings_at, example.sequences, offsets)
        reports += (findings_at(origin, None) for origin in example.origins)
        offsets = offsets[len(example.sequences) :]
    if generate:
        fault = Fault("A record for training gets no generation prompt.", "Leave that option out.")
        reports[0].append(option_ignored.finding(fault))
    source, how = MASKS[examples[0].shape]
    trained = sum(example.trained() or 0 for example in examples)
    notes = [f"{trained:,} of {sum(map(Example.length, examples)):,} trained{how}"]
    if roles == list(SIDES):
        chosen, rejected = (len(side.tokens) for side in subjects)
        notes.append(f"The chosen side has {chosen:,} tokens, and the rejected side {rejected:,}.")
    notes += column_notes(first)
    return Prompt.checked(tokens, merged(reports), notes, list(spans_of(tokens)), source)


def findings_at(subject: Subject, offset: int | None) -> Report:
    """The subject's findings, with their spans moved to its line. With no offset they have none."""
    report = run_checks(subject)
    if offset is not None and isinstance(subject, IdSubject):
        offset += len(laid_out(subject.tokenizer, subject.row.ids[: subject.offset]).source)
    for at, finding in enumerate(report):
        spans = [] if offset is None else [(a + offset, b + offset) for a, b in finding.spans]
        report[at] = replace(finding, spans=spans)
    return report


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledLines(LabelledIds):
    """Labelled tokens whose lines are each truncated on their own. `limit` is the first cut."""

    is_cut: Flags

    def label(self, index: int) -> Label:
        label, is_cut = super().label(index), self.is_cut.item(index)
        is_first = is_cut and not self.is_cut.item(index - 1)
        return label._replace(cut=is_cut, heading="cut" if is_first else label.heading)


def _as_drawn(subject: Subject, skip_special: bool) -> Subject:
    """The subject to draw: with its padding, and a remark on each id that is no plain token."""
    if not isinstance(subject, IdSubject):
        return subject
    tokenizer, row, start = subject.tokenizer, subject.row, subject.offset
    tokens = laid_out(tokenizer, row.ids) if subject.is_padded else subject.tokens
    is_real = np.zeros(len(row.ids), bool)
    is_real[start : start + len(subject.tokens)] = True
    trained = is_real if row.labels is None else np.not_equal(row.labels, IGNORED)
    if skip_special:
        kept = is_real & (tokens.kind_codes != CODE[Kind.SPECIAL])
        tokens, is_real = laid_out(tokenizer, tokens.ids[kept].tolist()), is_real[kept]
        trained = trained[kept]
    remarks = dict.fromkeys((~is_real).nonzero()[0].tolist(), Remark.PADDING)
    for at in tokens.kind_codes.nonzero()[0].tolist():  # Those that are not plain text.
        if not tokenizer.has(id_ := tokens.ids.item(at)):
            remarks[at] = Remark.IGNORED_LABEL if id_ == IGNORED else Remark.NOT_IN_VOCABULARY
    mask, limit = None if subject.trained is None else trained, subject.limit
    return Subject(tokenizer, replace(tokens, remarks=remarks), mask, limit and start + limit)


def stacked(
    subjects: Sequence[Subject], roles: Sequence[str] = (), skip_special: bool = False
) -> tuple[Tokenization, list[int]]:
    """Sequences as one text with a line for each, and the byte at which each line starts.

    `roles` has the role of each line's trained tokens.
    """
    lines = [_as_drawn(subject, skip_special) for subject in subjects]
    parts = [line.tokens for line in lines]
    firsts = np.cumsum([0, *map(len, parts)]).tolist()
    offsets = np.cumsum([0, *(len(part.source) + 1 for part in parts[:-1])])
    tokens: Tokenization = IdRows.joined(parts, b"\n")
    trained, is_cut = np.zeros((2, firsts[-1]), bool)
    role_codes = np.zeros(firsts[-1], np.uint8)
    for number, (line, first, stop) in enumerate(zip(lines, firsts, firsts[1:], strict=False)):
        trained[first:stop] = False if line.trained is None else line.trained
        role_codes[first:stop] = trained[first:stop] * ROLES.index(roles[number] if roles else "")
        is_cut[first + line.limit if line.limit else stop : stop] = True
    padding = [at for at, remark in tokens.remarks.items() if remark == Remark.PADDING]
    role_codes[padding] = ROLES.index("padding")
    if is_cut.any() or any(line.trained is not None for line in lines):
        limit = int(is_cut.argmax()) if is_cut.any() else None
        labels = {"role_codes": role_codes, "trained": trained, "limit": limit, "is_cut": is_cut}
        tokens = LabelledLines(**vars(tokens) | labels)
    return tokens, offsets.tolist()


def spans_of(tokens: Tokenization) -> Iterator[Span]:
    """The runs of padding, and of trained tokens."""
    if not isinstance(tokens, Labelled) or tokens.trained is None:
        return
    is_padding = tokens.role_codes == ROLES.index("padding")
    for label, flags in (("padding", is_padding), ("trained", tokens.trained)):
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
        for first, stop in zip(edges[::2], edges[1::2], strict=True):
            yield Span(tokens.starts.item(first), tokens.ends.item(stop - 1), label)
