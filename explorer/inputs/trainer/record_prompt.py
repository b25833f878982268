"""The `Prompt` of a record that is no chat, as Chat, `chat` and `explorer.chat` show it."""

from typing import Any

import numpy as np

from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.checks.check import Subject
from explorer.inputs.prompt import MaskSource, Prompt
from explorer.inputs.trainer.columns import split, without_arrays
from explorer.inputs.trainer.examples import SIDES, Example, Template, example_of, merged
from explorer.inputs.trainer.id_subject import IdSubject
from explorer.inputs.trainer.lines import Line, line_of_ids, spans_of, stacked
from explorer.labels import Labelled

# By shape: where the loss mask comes from, in a word and at the end of a sentence.
MASKS: dict[str, tuple[MaskSource, str]] = {
    "ids": ("labels", ", by the labels."),
    "unlabelled ids": ("inferred", ": there are no labels."),
    "chat": ("inferred", ": the replies of each side."),
    "text": ("text", ": a plain text has no template and no mask."),
    "completion": ("inferred", ": what follows the prompt, with no template."),
    "words": ("inferred", ": the first token of each word."),
}


def record_prompt(
    tokenizer: Tokenizer, value: Any, template: Template, limit: int | None, bos_eos: bool = False
) -> Prompt | None:
    """None for a chat. A batch or a packed row is drawn with a line for each sequence."""
    if isinstance(value, dict) and value.get("chat_template") is False:
        template = False
    records = split(without_arrays(value))
    found = [example_of(tokenizer, record, template, limit, bos_eos) for record in records]
    if not (examples := list(filter(None, found))):
        return None
    if len(examples) < len(found):
        raise ExplorerError("These are several records, and some are chats. Give one at a time.")
    for number, example in enumerate(examples if examples[1:] else (), 1):
        for subject in example.sequences:
            if isinstance(subject, IdSubject):
                subject.place += f" of sequence {number}"
    lines = [line for example in examples for line in _lines(example)]
    first, *others = (subject for example in examples for subject in example.sequences)
    if others or isinstance(first, IdSubject):
        tokens = stacked(tokenizer, lines)
    else:  # Stacking would hide any text that the tokenizer drops.
        tokens = Labelled.of(
            first.tokens, np.zeros(len(first.tokens), np.uint8), first.trained, limit
        )
    source, how = MASKS[examples[0].shape]
    trained = sum(example.trained() or 0 for example in examples)
    notes = [f"{trained:,} of {sum(example.length() for example in examples):,} trained{how}"]
    if examples[0].is_pair and not examples[1:]:
        chosen, rejected = (len(side.tokens) for side in examples[0].sequences)
        notes.append(f"The chosen side has {chosen:,} tokens, and the rejected side {rejected:,}.")
    report = merged([example.report() for example in examples])
    return Prompt.checked(tokens, report, notes, list(spans_of(tokens)), source)


def _lines(example: Example) -> list[Line]:
    roles = SIDES if example.is_pair else ("", "")
    return list(map(_line, example.sequences, roles))


def _line(subject: Subject, role: str) -> Line:
    if not isinstance(subject, IdSubject):
        return Line(subject.tokens, subject.trained, subject.limit, role)
    tokens, trained, *_ = line_of_ids(subject.tokenizer, subject.row)
    if trained is None and subject.trained is not None:
        trained = np.zeros(len(tokens), bool)
        trained[subject.offset : subject.offset + len(subject.tokens)] = True
    return Line(tokens, trained, subject.limit and subject.offset + subject.limit, role)
