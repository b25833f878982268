"""The `Prompt` of a record that is no chat, as Chat, `chat` and `explorer.chat` show it."""

from dataclasses import replace
from typing import Any

import numpy as np

from explorer.checks.record.chat_checks import option_ignored
from explorer.checks.record.run import merged, run_checks
from explorer.checks.registry import Fault
from explorer.core.errors import ExplorerError
from explorer.core.findings import Report
from explorer.core.labels import Labelled
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.prompt import MaskSource, Prompt
from explorer.prompts.subjects import Subject
from explorer.prompts.trainer.batches import split
from explorer.prompts.trainer.columns import SIDES, without_arrays
from explorer.prompts.trainer.examples import Example, Template, example_of
from explorer.prompts.trainer.id_row import laid_out
from explorer.prompts.trainer.id_subject import IdSubject
from explorer.prompts.trainer.lines import spans_of, stacked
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
