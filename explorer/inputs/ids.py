"""Pasted ids, shown as tokens and decoded."""

import numpy as np

from explorer import align
from explorer.analysis.diff import first_difference
from explorer.drawing.invisible import quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.id_parser import IdRow, parse_ids
from explorer.inputs.prompt import Prompt
from explorer.inputs.settings import Settings
from explorer.tokens import CODE, IdRows, Kind

IGNORED = -100
MOST_ROWS_CHECKED = 200


def decode_rows(tokenizer: Tokenizer, text: str, skip_special: bool) -> tuple[list[str], list[int]]:
    """One text a row, and the ids outside the vocabulary, which are marked as `⟨-100⟩` is."""
    rows = parse_ids(text)
    if not rows:
        raise ExplorerError("There are no ids to decode. Give whole numbers, as in 15496 995.")
    absent = [n for row in rows for n in row.ids if n != IGNORED and not tokenizer.has(n)]
    return [_decoded(tokenizer, row.ids, skip_special) for row in rows], absent


def _decoded(tokenizer: Tokenizer, ids: list[int], skip_special: bool) -> str:
    parts, start = [], 0
    for index, id_ in enumerate(ids):
        if not tokenizer.has(id_):
            mark = "" if skip_special and id_ == IGNORED else f"⟨{id_}⟩"
            parts += [tokenizer.decode(ids[start:index], skip_special), mark]
            start = index + 1
    return "".join(parts) + tokenizer.decode(ids[start:], skip_special)


def _padding(tokenizer: Tokenizer, row: IdRow) -> set[int]:
    """The indexes that are padding: by the mask, or else the runs of pad at either end."""
    if row.mask is not None:
        return {index for index, attended in enumerate(row.mask) if not attended}
    pad = tokenizer.role_id("pad")
    real = [index for index, id_ in enumerate(row.ids) if id_ != pad] or [len(row.ids)]
    # Where pad is also EOS, the first of the run is the real end.
    last = real[-1] + (pad == tokenizer.role_id("eos"))
    return {*range(real[0]), *range(last + 1, len(row.ids))}


def _token(tokenizer: Tokenizer, id_: int) -> tuple[bytes, Kind]:
    if not tokenizer.has(id_):
        return str(id_).encode(), Kind.SPECIAL if id_ == IGNORED else Kind.UNKNOWN
    vocabulary, piece = tokenizer.vocabulary, tokenizer.engine.piece(id_)
    if vocabulary is None:
        return piece.encode(), Kind.SPECIAL if tokenizer.is_special(id_) else Kind.TEXT
    spelling, kind = vocabulary.spellings[id_], vocabulary.kinds.get(id_, Kind.TEXT)
    if kind == Kind.TEXT and spelling.decode(errors="ignore").encode() != spelling:
        return spelling, Kind.PARTIAL
    starts_word = tokenizer.facts.model in ("WordPiece", "WordLevel") and piece.encode() == spelling
    return b" " * starts_word + spelling, kind


def ids_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    rows, skip_special = parse_ids(text), settings.skip_special
    tokens = {id_: _token(tokenizer, id_) for id_ in {id_ for row in rows for id_ in row.ids}}
    ids: list[int] = []
    warnings: list[str] = []
    remarks, lines, row_numbers = {}, [], []
    for number, row in enumerate(rows):
        padding, first, real = _padding(tokenizer, row), len(ids), {}
        for index, id_ in enumerate(row.ids):
            if tokenizer.has(id_) and index not in padding:
                real[index] = id_
            if skip_special and (tokens[id_][1] == Kind.SPECIAL or index in padding):
                continue
            if index not in real:
                outside = "ignored label" if id_ == IGNORED else "not in vocabulary"
                remarks[len(ids)] = "padding" if tokenizer.has(id_) else outside
            ids.append(id_)
        lines.append(b"".join(tokens[id_][0] for id_ in ids[first:]))
        row_numbers += [number] * (len(ids) - first)
        if number < MOST_ROWS_CHECKED and len(warnings) < 3:
            warnings += _reencoded(tokenizer, real, f" of row {number + 1}" if rows[1:] else "")
    starts, ends = align.end_to_end(np.array([len(tokens[id_][0]) for id_ in ids], np.int64))
    breaks = np.array(row_numbers, np.int64)
    result = IdRows(
        b"\n".join(lines),
        np.array(ids, np.int64),
        starts + breaks,
        ends + breaks,
        np.array([CODE[tokens[id_][1]] for id_ in ids], np.uint8),
        {n: tokenizer.engine.piece(n) if tokenizer.has(n) else "" for n in tokens}.__getitem__,
        remarks=remarks,
    )
    return Prompt(result, warnings=warnings)


def _reencoded(tokenizer: Tokenizer, real: dict[int, int], row: str) -> list[str]:
    """`real` maps a position in the row to its id."""
    ids = list(real.values())
    try:
        again = tokenizer.tokenize(tokenizer.decode(ids), "parse").ids.tolist()
    except ExplorerError as error:
        return [str(error)]
    at = first_difference(ids, again)
    if at is None:
        return []

    def shown(some: list[int]) -> str:
        return " ".join(f"{n} {quoted(tokenizer.engine.piece(n))}" for n in some[at : at + 2])

    position = list(real)[min(at, len(ids) - 1)]
    return [
        f"Encoding the decoded text gives other ids, from index {position}{row}: "
        f"{shown(again) or 'nothing'} in place of {shown(ids) or 'nothing'}."
    ]
