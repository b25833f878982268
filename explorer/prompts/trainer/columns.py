"""A trainer's records as plain data: their columns, and the records in a batch or a packed row.

A batch {"input_ids": [[5, 6], [7, 8]]} is two records, and so is the packed row
{"input_ids": [5, 6, 7, 8], "position_ids": [0, 1, 0, 1]}.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.prompts.chat.request import is_chat_record

Record = dict[str, Any]
# The label of a token that is not trained.
IGNORED = -100
LOSS_MASKS = ("completion_mask", "assistant_masks", "loss_mask")
PER_TOKEN = ("input_ids", "labels", "attention_mask", "position_ids", *LOSS_MASKS)
PAIR_IDS = ("prompt_ids", "chosen_ids", "rejected_ids")
# What a prepared record was made from. A trainer keeps these columns beside its ids.
RAW = ("messages", "prompt", "completion", "text")
IN_PADDED_BATCH = "in_padded_batch"
TAGS = ("ner_tags", "pos_tags", "tags", "labels")
NUMBER_LISTS = {*PER_TOKEN, *PAIR_IDS, "seq_lengths"}
COLUMNS = {*NUMBER_LISTS, *RAW, *TAGS, "chosen", "rejected", "tokens"}


def _usual_name(key: Any) -> str:
    name = str(key).lower()
    return "labels" if name == "label_ids" else name  # transformers' collators take either.


def columns_of(value: Mapping[Any, Any]) -> Record:
    """A record with no null column, known columns in lower case, and lists for arrays."""
    record = {}
    for key, item in value.items():
        name = _usual_name(key)
        name = name if name in COLUMNS and name not in value else key
        if name in NUMBER_LISTS and isinstance(item, str):
            with suppress(ValueError, RecursionError):  # A CSV file has each list as text.
                item = json.loads(item)
        if item is not None:
            record[name] = item
    return record


def is_for_training(value: Any) -> bool:
    """Whether a record can only be a trainer's: ids, a preference pair or tagged words."""
    keys = columns_of(value).keys() if isinstance(value, Mapping) else set()
    is_tagged = "tokens" in keys and not keys.isdisjoint(TAGS)
    return is_tagged or not keys.isdisjoint(("input_ids", "chosen_ids", "chosen"))


def completion_of(value: Any) -> tuple[str, str] | None:
    """The prompt and the completion of a raw record in which both are strings."""
    record = columns_of(value) if isinstance(value, Mapping) else {}
    prompt, completion = record.get("prompt"), record.get("completion", record.get("response"))
    is_text = isinstance(prompt, str) and isinstance(completion, str)
    return (str(prompt), str(completion)) if is_text and "input_ids" not in record else None


def without_arrays(value: Any) -> Any:
    """The value with each array or tensor in it as a list, and each mapping as a dict."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        # Beside ids, another column may be huge, as an image's pixels are.
        wanted = [key for key in value if "input_ids" not in value or _usual_name(key) in COLUMNS]
        return {key: without_arrays(value[key]) for key in wanted}
    if isinstance(value, list | tuple):
        is_flat = bool(value) and type(value[0]) is int
        return list(value if is_flat else map(without_arrays, value))
    return value


def split(value: Any) -> list[Any]:
    """The records in a value: the rows of a batch, each cut into its packed sequences."""
    if isinstance(value, list) and value and type(value[0]) is int:
        return [{"input_ids": value}]
    if isinstance(value, list) and value and _is_record(value[0]):
        return [record for item in value for record in split(item)]
    if not isinstance(value, dict):
        return [value]
    record = columns_of(value)
    rows = map(columns_of, _rows_of(record)) if _is_batch(record) else [record]
    return [sequence for row in rows for sequence in _sequences_of(row)]


def _is_record(value: Any) -> bool:
    return (
        isinstance(value, dict) and not {"role", "from"} & value.keys() and bool(COLUMNS & {*value})
    )


def _is_batch(record: Record) -> bool:
    # One text or one chat is one record, whatever lists its other columns hold.
    has_text = any(isinstance(record.get(key), str) for key in ("text", "prompt", "instruction"))
    if "input_ids" not in record and (has_text or is_chat_record(record.get("conversations"))):
        return False
    for key in ("input_ids", "chosen_ids", "messages", "tokens", "chosen", "completion", "text"):
        if isinstance(column := record.get(key), list) and column:
            holds_texts = isinstance(column[0], str) and key in ("chosen", "completion", "text")
            return holds_texts or isinstance(column[0], list)
    return False


def _rows_of(batch: Record) -> list[Record]:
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
    return [dict(zip(fitting, row, strict=True)) for row in zip(*fitting.values(), strict=True)]


def _sequences_of(row: Record) -> list[Record]:
    """The sequences of a packed row. Each has `seq_lengths`, to show that it is one example."""
    ids = row.get("input_ids")
    if not isinstance(ids, list) or not (starts := _starts(row, len(ids))):
        return [row]
    columns = {key: row[key] for key in PER_TOKEN if key in row}
    for key, column in columns.items():
        if not isinstance(column, list) or len(column) != len(ids):
            raise ExplorerError(f"{key} is not as long as input_ids. Give one for each id.")
    sequences = [
        {key: column[start:end] for key, column in columns.items()} | {"seq_lengths": [end - start]}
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
    if 2 in mask:  # Some trainers number the sequences in the attention mask.
        joins = [at for at, (a, b) in enumerate(pairwise(mask), 1) if a and b and a != b]
    elif isinstance(positions, list):
        attended = [n == 0 and bool(seen) for n, seen in zip(positions, mask, strict=False)]
        joins = [at for at, starts in enumerate(attended) if starts][1:]
    else:
        return []
    return [0, *joins] if joins else []


def _is_padding(sequence: Record) -> bool:
    """A collator pads a packed row with one more sequence: one id over and over, not trained."""
    ids, labels = sequence["input_ids"], sequence.get("labels", [])
    return bool(ids.count(ids[0]) == labels.count(IGNORED) == len(ids))
