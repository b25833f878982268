"""Pasted ids, shown as tokens and decoded."""

from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from explorer import align
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.id_parser import IGNORED, IdRow, parse_ids
from explorer.inputs.prompt import Prompt, Span
from explorer.inputs.settings import Settings
from explorer.invisible import quoted
from explorer.labels import ROLES, LabelledIds
from explorer.sequences import first_difference
from explorer.tokens import CODE, Flags, IdRows, Kind

MOST_ROWS_CHECKED, MOST_RUNS_CHECKED = 200, 50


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
    return (b" " + spelling if starts_word else spelling), kind


def ids_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    rows, skip_special = parse_ids(text), settings.skip_special
    tokens = {id_: _token(tokenizer, id_) for id_ in {id_ for row in rows for id_ in row.ids}}
    ids: list[int] = []
    warnings: list[str] = []
    remarks, lines, row_numbers, trained = {}, [], [], []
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
            trained.append(row.labels is not None and row.labels[index] != IGNORED)
        lines.append(b"".join(tokens[id_][0] for id_ in ids[first:]))
        row_numbers += [number] * (len(ids) - first)
        if number < MOST_ROWS_CHECKED and len(warnings) < 3:
            where = f" of row {number + 1}" if rows[1:] else ""
            warnings += _label_warnings(row, padding, where)
            runs = islice(_runs(real), MOST_RUNS_CHECKED)
            found = (_reencoded(tokenizer, run, where) for run in runs)
            warnings += next(filter(None, found), [])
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
    if any(row.is_labels for row in rows):
        warnings.append("The labels have another shape than the ids, so they are shown after them.")
    if all(row.labels is None for row in rows):
        return Prompt(result, warnings=warnings)
    return _with_labels(result, np.array(trained, bool), warnings)


def _with_labels(result: IdRows, trained: Flags, warnings: list[str]) -> Prompt:
    roles = np.zeros(len(result), np.uint8)
    padding = [index for index, remark in result.remarks.items() if remark == "padding"]
    roles[padding] = ROLES.index("padding")
    spans = [*_spans(result, roles > 0, "padding"), *_spans(result, trained, "trained")]
    note = f"{int(trained.sum()):,} of {len(result):,} trained, by the labels."
    return Prompt(LabelledIds.of(result, roles, trained), [note], warnings, spans, "labels")


def _spans(result: IdRows, flags: Flags, label: str) -> Iterator[Span]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    for first, stop in zip(edges[::2], edges[1::2], strict=True):
        yield Span(result.starts.item(first), result.ends.item(stop - 1), label)


def _label_warnings(row: IdRow, padding: set[int], where: str) -> list[str]:
    trained = [(n, label) for n, label in enumerate(row.labels or ()) if label != IGNORED]
    warnings = []
    if other := next(((n, label) for n, label in trained if label != row.ids[n]), None):
        index, label = other
        warnings.append(
            f"At index {index}{where} the label is {label} but the id is {row.ids[index]}. "
            "transformers shifts labels itself, so it needs them equal."
        )
    if index_of_padding := [n for n, _ in trained if n in padding]:
        warnings.append(f"Padding is trained on, from index {index_of_padding[0]}{where}.")
    return warnings


def _runs(real: dict[int, int]) -> Iterator[dict[int, int]]:
    """The runs of adjacent ids. A -100 hides a token, so the ids around it are not joined."""
    for _, run in groupby(enumerate(real), lambda pair: pair[1] - pair[0]):
        yield {index: real[index] for _, index in run}


def _reencoded(tokenizer: Tokenizer, real: dict[int, int], row: str) -> list[str]:
    """A warning if the ids' own text encodes to other ids. `real` maps a position to its id."""
    ids = list(real.values())
    try:
        again = tokenizer.tokenize(tokenizer.decode(ids), "parse").ids.tolist()
    except ExplorerError as error:
        return [str(error)]
    at = first_difference(ids, again)
    # A run that starts inside a text lacks the word-start mark that a whole text may get.
    if at is None or (at == 0 and 0 not in real and _marks_the_start(tokenizer)):
        return []

    def shown(some: list[int]) -> str:
        return " ".join(f"{n} {quoted(tokenizer.engine.piece(n))}" for n in some[at : at + 2])

    position = list(real)[min(at, len(ids) - 1)]
    return [
        f"Encoding the decoded text gives other ids, from index {position}{row}: "
        f"{shown(again) or 'nothing'} in place of {shown(ids) or 'nothing'}."
    ]


def _marks_the_start(tokenizer: Tokenizer) -> bool:
    ids = tokenizer.tokenize("a").ids.tolist()
    return b"".join(_token(tokenizer, id_)[0] for id_ in ids) != b"a"
