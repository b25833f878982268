"""Lays out several sequences as one text, a line each: a batch's rows, or a pair's sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.core.labels import ROLES, Label, Labelled, LabelledIds
from explorer.core.tokens import CODE, Flags, IdRows, Kind, Tokenization
from explorer.prompts.prompt import Span
from explorer.prompts.subjects import Subject
from explorer.prompts.trainer.columns import IGNORED
from explorer.prompts.trainer.id_row import laid_out
from explorer.prompts.trainer.id_subject import IdSubject


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledLines(LabelledIds):
    """Labelled tokens whose lines are each truncated on their own. `limit` is the first cut."""

    is_cut: Flags

    def label(self, index: int) -> Label:
        label, is_cut = super().label(index), self.is_cut.item(index)
        is_first = is_cut and not self.is_cut.item(index - 1)
        return label._replace(cut=is_cut, heading="cut" if is_first else label.heading)


def _as_drawn(subject: Subject, skip_special: bool) -> Subject:
    """Ids get their padding back, and a remark on each id that is no ordinary token."""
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
    remarks = dict.fromkeys((~is_real).nonzero()[0].tolist(), "padding")
    for at in tokens.kind_codes.nonzero()[0].tolist():  # Those that are not plain text.
        if not tokenizer.has(id_ := tokens.ids.item(at)):
            remarks[at] = "ignored label" if id_ == IGNORED else "not in vocabulary"
    mask, limit = None if subject.trained is None else trained, subject.limit
    return Subject(tokenizer, replace(tokens, remarks=remarks), mask, limit and start + limit)


def stacked(
    subjects: Sequence[Subject], roles: Sequence[str] = (), skip_special: bool = False
) -> tuple[Tokenization, list[int]]:
    """The text, and the byte at which each line starts. `roles` are of the trained tokens."""
    lines = [_as_drawn(subject, skip_special) for subject in subjects]
    parts = [line.tokens for line in lines]
    firsts = np.cumsum([0, *map(len, parts)]).tolist()
    offsets = np.cumsum([0, *(len(part.source) + 1 for part in parts[:-1])])
    shifts, remarks = offsets.repeat(np.diff(firsts)), dict[int, str]()
    trained, is_cut = np.zeros((2, firsts[-1]), bool)
    role_codes = np.zeros(firsts[-1], np.uint8)
    for number, (line, first, stop) in enumerate(zip(lines, firsts, firsts[1:], strict=False)):
        remarks |= {first + at: remark for at, remark in line.tokens.remarks.items()}
        trained[first:stop] = False if line.trained is None else line.trained
        role_codes[first:stop] = trained[first:stop] * ROLES.index(roles[number] if roles else "")
        is_cut[first + line.limit if line.limit else stop : stop] = True
    role_codes[[at for at in remarks if remarks[at] == "padding"]] = ROLES.index("padding")
    tokens = IdRows(
        b"\n".join(part.source for part in parts),
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.starts for part in parts]) + shifts,
        np.concatenate([part.ends for part in parts]) + shifts,
        np.concatenate([part.kind_codes for part in parts]),
        parts[0].piece_of,
        remarks=remarks,
    )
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
