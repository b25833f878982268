"""Makes one `Prompt` of several sequences, a line each: a batch's rows, or a pair's sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from explorer.engines.tokenizer import Tokenizer
from explorer.inputs.prompt import Span
from explorer.inputs.trainer.columns import IGNORED
from explorer.inputs.trainer.id_row import IdRow, laid_out
from explorer.labels import ROLES, Label, Labelled, LabelledIds
from explorer.tokens import CODE, Flags, IdRows, Kind, Tokenization


class Line(NamedTuple):
    tokens: Tokenization
    trained: Flags | None
    # The index from which a limit truncates it.
    cut: int | None = None
    # The role of its trained tokens.
    role: str = ""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledLines(LabelledIds):
    """Each line is truncated on its own. `limit` is the first of the cuts."""

    is_cut: Flags

    def label(self, index: int) -> Label:
        label, is_cut = super().label(index), self.is_cut.item(index)
        is_first = is_cut and not self.is_cut.item(index - 1)
        return label._replace(cut=is_cut, heading="cut" if is_first else label.heading)


def line_of_ids(tokenizer: Tokenizer, row: IdRow, skip_special: bool = False) -> Line:
    """The row with its padding, and a remark on each id that is no ordinary token."""
    tokens, real = laid_out(tokenizer, row.ids), row.unpadded(tokenizer)
    is_real = np.zeros(len(tokens), bool)
    is_real[real] = True
    kept = np.flatnonzero(is_real & (tokens.kind_codes != CODE[Kind.SPECIAL]) | (not skip_special))
    ids, remarks = tokens.ids[kept].tolist(), {}
    for at, (id_, is_padding) in enumerate(zip(ids, ~is_real[kept], strict=True)):
        if not tokenizer.has(id_):
            remarks[at] = "ignored label" if id_ == IGNORED else "not in vocabulary"
        elif is_padding:
            remarks[at] = "padding"
    trained = None if row.labels is None else np.not_equal(row.labels, IGNORED)[kept]
    shown = laid_out(tokenizer, ids) if skip_special else tokens
    return Line(replace(shown, remarks=remarks), trained)


def stacked(tokenizer: Tokenizer, lines: Sequence[Line]) -> Tokenization:
    """The lines as one text. It is `Labelled` if any line has a mask or a cut."""
    parts = [line.tokens for line in lines] or [laid_out(tokenizer, [])]
    firsts = np.cumsum([0, *map(len, parts)]).tolist()
    offsets = np.cumsum([0, *(len(part.source) + 1 for part in parts[:-1])]).repeat(np.diff(firsts))
    remarks = {
        first + at: remark
        for first, part in zip(firsts, parts, strict=False)
        for at, remark in part.remarks.items()
    }
    tokens = IdRows(
        b"\n".join(part.source for part in parts),
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.starts for part in parts]) + offsets,
        np.concatenate([part.ends for part in parts]) + offsets,
        np.concatenate([part.kind_codes for part in parts]),
        parts[0].piece_of,
        remarks=remarks,
    )
    if all(line.trained is None and line.cut is None for line in lines):
        return tokens
    trained, is_cut = np.zeros((2, len(tokens)), bool)
    roles = np.zeros(len(tokens), np.uint8)
    for line, first, stop in zip(lines, firsts, firsts[1:], strict=False):
        trained[first:stop] = False if line.trained is None else line.trained
        roles[first:stop] = trained[first:stop] * ROLES.index(line.role)
        is_cut[stop if line.cut is None else first + line.cut : stop] = True
    roles[[at for at, remark in remarks.items() if remark == "padding"]] = ROLES.index("padding")
    limit = int(is_cut.argmax()) if is_cut.any() else None
    return LabelledLines(
        **vars(tokens), role_codes=roles, trained=trained, limit=limit, is_cut=is_cut
    )


def spans_of(tokens: Tokenization) -> Iterator[Span]:
    """The runs of padding, and of trained tokens."""
    if not isinstance(tokens, Labelled) or tokens.trained is None:
        return
    is_padding = tokens.role_codes == ROLES.index("padding")
    for label, flags in (("padding", is_padding), ("trained", tokens.trained)):
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
        for first, stop in zip(edges[::2], edges[1::2], strict=True):
            yield Span(tokens.starts.item(first), tokens.ends.item(stop - 1), label)
