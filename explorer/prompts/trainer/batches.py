"""Finds the records in a batch or a packed row.

A batch {"input_ids": [[5, 6], [7, 8]]} is two records, and so is the packed row
{"input_ids": [5, 6, 7, 8], "position_ids": [0, 1, 0, 1]}.
"""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from explorer.core.errors import ExplorerError, explained
from explorer.prompts.chat.request import MEDIA, is_chat_record
from explorer.prompts.trainer.columns import (
    COLUMNS,
    IDS,
    IGNORED,
    IN_BATCH,
    IN_PADDED_BATCH,
    PER_TOKEN,
    RAW,
    Record,
    columns_of,
    first_leaf,
)
from explorer.prompts.trainer.other_trainers import in_usual_columns


def split(value: Any) -> list[Any]:
    """The records in a value: the rows of a batch, each cut into its packed sequences."""
    if isinstance(value, list) and value and type(value[0]) is int:
        return [{"input_ids": value}]
    if isinstance(value, list) and value and _is_record(value[0]):
        return [record for item in value for record in split(item)]
    if not isinstance(value, dict):
        return [value]
    return [one for row in rows_of(value) for one in _sequences_of(in_usual_columns(row))]


def rows_of(value: Record) -> list[Record]:
    """The rows of a batch, or else the one row that the value is."""
    record = columns_of(value)
    if "input_ids" in record and ("position_ids" in record or "cu_seq_lens_q" in record):
        with explained("position_ids or cu_seq_lens_q do not fit the ids", "Correct them."):
            _line_up_joins(record)
    return list(map(columns_of, _rows_of_batch(record))) if _is_batch(record) else [record]


def _line_up_joins(record: Record) -> None:
    """Gives the columns that mark joins the shape of the ids."""
    ids = record["input_ids"]
    # Qwen-VL has a position in time, height and width. All are 0 only where a sequence starts.
    for _ in range(first_leaf(record.get("position_ids"))[0] - first_leaf(ids)[0]):
        record["position_ids"] = np.max(record["position_ids"], axis=0).tolist()
    for key in ("cu_seq_lens_k", "max_length_q", "max_length_k"):  # They say the same again.
        record.pop(key, None)
    if (ends := record.pop("cu_seq_lens_q", None)) and "seq_idx" not in record:
        numbers = np.searchsorted(np.ravel(ends), np.arange(np.size(ids)), "right")
        record["seq_idx"] = numbers.reshape(np.shape(ids)).tolist()


def _is_record(value: Any) -> bool:
    is_row = isinstance(value, dict) and not {"role", "from"} & value.keys()
    return is_row and not COLUMNS.isdisjoint(columns_of(value))


def _is_batch(record: Record) -> bool:
    # One text or one chat is one record, whatever lists its other columns hold.
    has_text = any(isinstance(record.get(key), str) for key in ("text", "prompt", "instruction"))
    if "input_ids" not in record and (has_text or is_chat_record(record.get("conversations"))):
        return False
    for key in (*IDS, "messages", "tokens", "chosen", "completion", "text"):
        if isinstance(column := record.get(key), list) and column:
            holds_texts = isinstance(column[0], str) and key in ("chosen", "completion", "text")
            return holds_texts or isinstance(column[0], list)
    return False


def _rows_of_batch(batch: Record) -> list[Record]:
    columns = {key: column for key, column in batch.items() if isinstance(column, list)}
    sizes = {key: len(column) for key, column in columns.items() if key in COLUMNS}
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{key} {size:,}" for key, size in sizes.items())
        raise ExplorerError(f"The batch's columns differ in rows ({found}). Make them equal.")
    lengths = {len(ids) for ids in columns.get("input_ids", ()) if isinstance(ids, list)}
    if len(lengths) > 1 and batch.keys().isdisjoint(RAW):  # With those, it is a slice of a set.
        ragged = f"The batch is ragged: its rows have {min(lengths):,} to {max(lengths):,} ids"
        raise ExplorerError(f"{ragged}. Pad them, or give each row as a record.")
    size = max(sizes.values())
    fitting = {key: column for key, column in columns.items() if len(column) == size}
    # The pieces of a long text are all of one length, so a padded batch holds whole examples.
    if any(isinstance(mask, list) and 0 in mask for mask in fitting.get("attention_mask", ())):
        fitting[IN_PADDED_BATCH] = [True] * size
    shared = {key: value for key, value in batch.items() if key not in COLUMNS}
    if batch.keys().isdisjoint(RAW) and not batch.keys().isdisjoint(IDS):
        shared[IN_BATCH] = True
    rows = zip(*fitting.values(), strict=True)
    return [shared | dict(zip(fitting, row, strict=True)) for row in rows]


def _sequences_of(row: Record) -> list[Record]:
    """The sequences of a packed row. Each has `seq_lengths`, to show that it is one example."""
    ids = row.get("input_ids")
    if not isinstance(ids, list) or not (starts := _starts(row, len(ids))):
        return [row]
    columns = {key: row[key] for key in PER_TOKEN if key in row}
    for key, column in columns.items():
        if not isinstance(column, list) or len(column) != len(ids):
            raise ExplorerError(f"{key} is not as long as input_ids. Give one for each id.")
    if not starts[1:]:
        return [row]
    others = {}
    for key, column in row.items():
        if isinstance(column, list) and len(column) == len(ids):
            columns[key] = column
        elif key != "seq_lengths":  # Which sequence a text or an image belongs to is unknown.
            others[f"{key} of a packed row" if key in (*COLUMNS, *MEDIA) else key] = column
    sequences = [
        others
        | {key: column[start:end] for key, column in columns.items()}
        | {"seq_lengths": [end - start]}
        for start, end in pairwise([*starts, len(ids)])
    ]
    while len(sequences) > 1 and _is_padding(sequences[-1]):
        sequences.pop()
    return sequences


def _starts(row: Record, length: int) -> list[int]:
    """The index at which each sequence starts. Empty if the row is not marked as packed."""
    lengths, positions, mask = map(row.get, ("seq_lengths", "position_ids", "attention_mask"))
    if lengths is not None:
        is_valid = isinstance(lengths, list) and all(type(n) is int and n > 0 for n in lengths)
        if not is_valid or sum(lengths) != length:
            raise ExplorerError(f"seq_lengths do not add up to the {length:,} ids. Correct them.")
        return [0, *accumulate(lengths[:-1])]
    if not isinstance(mask, list):
        mask = [1] * length
    joins = []
    if 2 in mask:  # Some trainers number the sequences in the attention mask.
        joins = [at for at, (a, b) in enumerate(pairwise(mask), 1) if a and b and a != b]
    elif isinstance(positions, list):
        attended = [n == 0 and bool(seen) for n, seen in zip(positions, mask, strict=False)]
        joins = [at for at, starts in enumerate(attended) if starts][1:]
    if not joins and isinstance(numbers := row.get("seq_idx"), list):
        changes = (at for at, (a, b) in enumerate(pairwise(numbers), 1) if a != b)
        joins = [at for at in changes if all(mask[at - 1 : at + 1])]
    return [0, *joins] if joins else []


def _is_padding(sequence: Record) -> bool:
    """Whether a packed row's sequence is the collator's padding: one id repeated, untrained."""
    ids, labels = sequence["input_ids"], sequence.get("labels", [])
    return bool(ids.count(ids[0]) == labels.count(IGNORED) == len(ids))
