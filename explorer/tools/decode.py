"""Pasted ids, shown as tokens and decoded."""

from itertools import filterfalse, repeat

from explorer.checks.record.id_checks import labels_differ
from explorer.checks.record.run import merged
from explorer.checks.registry import Fault
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Labelled
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.id_parser import parse_ids
from explorer.prompts.prompt import Prompt, Settings
from explorer.prompts.trainer.columns import IGNORED
from explorer.prompts.trainer.id_row import IdRow
from explorer.prompts.trainer.id_subject import IdSubject, has_mask, is_encoder
from explorer.tools.training_record import findings_at, spans_of, stacked

MOST_ROWS_CHECKED = 200


def decode_rows(
    tokenizer: Tokenizer, rows: list[IdRow], skip_special: bool
) -> tuple[list[str], list[int]]:
    """One text a row, and the ids outside the vocabulary, which are marked as `⟨-100⟩` is."""
    if not rows:
        raise ExplorerError("There are no ids to decode. Give whole numbers, as in 15496 995.")
    absent = [n for row in rows for _, n in absent_ids(tokenizer, row.ids) if n != IGNORED]
    return [decoded(tokenizer, row.ids, skip_special) for row in rows], absent


def absent_ids(tokenizer: Tokenizer, ids: list[int]) -> list[tuple[int, int]]:
    """The index and value of each id that is outside the vocabulary."""
    absent = set(filterfalse(tokenizer.has, set(ids)))
    return [(index, id_) for index, id_ in enumerate(ids) if id_ in absent] if absent else []


def decoded(tokenizer: Tokenizer, ids: list[int], skip_special: bool) -> str:
    parts, start = [], 0
    for index, id_ in absent_ids(tokenizer, ids):
        mark = "" if skip_special and id_ == IGNORED else f"⟨{id_}⟩"
        parts += [tokenizer.decode(ids[start:index], skip_special), mark]
        start = index + 1
    return "".join(parts) + tokenizer.decode(ids[start:], skip_special)


def ids_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    rows, notes = parse_ids(text), []
    if is_encoder(tokenizer) and not has_mask(tokenizer):  # Its labels are a text of their own.
        targets = [IdRow(row.labels, is_target=True) for row in rows if row.labels is not None]
        rows = [row._replace(labels=None) for row in rows] + targets
    subjects = [IdSubject.of(tokenizer, row) for row in rows or [IdRow([])]]
    tokens, offsets = stacked(subjects, skip_special=settings.skip_special)
    for number, subject in enumerate(subjects if rows[1:] else (), 1):
        subject.place = f" of row {number}"
    places = repeat(None) if settings.skip_special else offsets
    report = merged(list(map(findings_at, subjects[:MOST_ROWS_CHECKED], places)))
    if rows[MOST_ROWS_CHECKED:]:
        notes.append(f"Only the first {MOST_ROWS_CHECKED} rows are checked. `audit` checks all.")
    if any(row.is_target for row in rows) and is_encoder(tokenizer):
        notes.append("The labels are the target text, and are shown after the ids.")
    elif any(row.is_target for row in rows):
        message = "The labels have another shape than the ids, so they are shown after them."
        report.insert(0, labels_differ.finding(Fault(message, "Give one label for each id.")))
    if not isinstance(tokens, Labelled) or tokens.trained is None:
        return Prompt.checked(tokens, report, notes)
    notes.insert(0, f"{int(tokens.trained.sum()):,} of {len(tokens):,} trained, by the labels.")
    return Prompt.checked(tokens, report, notes, list(spans_of(tokens)), "labels")
