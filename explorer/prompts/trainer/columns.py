"""A trainer's records as plain data: the names of their columns, and what those hold."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from explorer.prompts.chat.request import MEDIA

Record = dict[str, Any]
# The label of a token that is not trained.
IGNORED = -100
SIDES = ("chosen", "rejected")
LOSS_MASKS = ("completion_mask", "assistant_masks", "loss_mask", "response_mask")
ROW = ("input_ids", "labels", "attention_mask", *LOSS_MASKS)
PER_TOKEN = (*ROW, "position_ids", "seq_idx")
# A prompt's ids with one answer or two, or a whole row for each side of a pair.
ANSWER_IDS = ("prompt_ids", "completion_ids", "chosen_ids", "rejected_ids")
SIDE_ROWS = tuple(f"{side}_{key}" for side in SIDES for key in ROW)
# The first of these that a record has holds its ids.
IDS = ("input_ids", "chosen_input_ids", "chosen_ids", "completion_ids")
# What a prepared record was made from. A trainer keeps these columns beside its ids.
RAW = ("messages", "prompt", "completion", "text")
# Columns of our own, which say where a record came from. `KEEPS_LAST` has the number of tokens
# that a trainer keeps if it truncates from the left, and `UNLABELLED` that its batch has no labels.
FLAGS = "in_batch", "in_padded_batch", "from_trainer", "keeps_last", "unlabelled_batch"
IN_BATCH, IN_PADDED_BATCH, FROM_TRAINER, KEEPS_LAST, UNLABELLED = FLAGS
TAGS = ("ner_tags", "pos_tags", "tags", "labels")
NUMBER_LISTS = {*PER_TOKEN, *ANSWER_IDS, *SIDE_ROWS, "seq_lengths", "shift_labels"}
COLUMNS = {*NUMBER_LISTS, *RAW, *TAGS, *SIDES, "tokens"}
# Other trainers' names for our columns.
ALIASES = {
    "label_ids": "labels",
    "prompt_input_ids": "prompt_ids",
    "response_ids": "completion_ids",
    "seq_lens": "seq_lengths",
    "input_pos": "position_ids",
    "preferred_output": "chosen",
    "non_preferred_output": "rejected",
    **{f"{side}_messages": side for side in SIDES},
    **{f"{key}_{side}": f"{side}_{key}" for side in SIDES for key in ROW},
}
USUAL_NAMES = {name: name for name in (*COLUMNS, *MEDIA, "label")} | ALIASES
# The name of a column that has a number for each token.
PER_TOKEN_NAME = re.compile(r"(?:^|_)(?:ids|masks?|labels|tokens|loss_weights|loss_scale)$", re.I)
# It stands for a value that is too large to keep, such as an image.
LEFT_OUT = "…"


def columns_of(value: Mapping[Any, Any]) -> Record:
    """A record with no null column, known columns under their usual names, and lists for text."""
    record = {}
    for key, item in value.items():
        name = USUAL_NAMES.get(str(key).lower(), key)
        name = key if name in value else name
        if name in NUMBER_LISTS and isinstance(item, str):
            with suppress(ValueError, RecursionError):  # A CSV file has each list as text.
                item = json.loads(item)
        if item is not None or name in MEDIA:
            record[name] = item
    return record


def is_for_training(value: Any) -> bool:
    """Whether a record can only be a trainer's: ids, a preference pair or tagged words."""
    keys = columns_of(value).keys() if isinstance(value, Mapping) else set()
    is_tagged = "tokens" in keys and not keys.isdisjoint((*TAGS, "mask"))
    return is_tagged or not keys.isdisjoint((*IDS, "chosen"))


def completion_of(value: Any) -> tuple[str, str] | None:
    """The prompt and the completion of a raw record in which both are strings."""
    record = columns_of(value) if isinstance(value, Mapping) else {}
    prompt, completion = record.get("prompt"), record.get("completion", record.get("response"))
    is_text = isinstance(prompt, str) and isinstance(completion, str)
    return (str(prompt), str(completion)) if is_text and record.keys().isdisjoint(IDS) else None


def first_leaf(value: Any) -> tuple[int, Any]:
    """The depth of nested lists, and the first thing in them: (2, 5) for [[5, 6], [7, 8]]."""
    depth = 0
    while (isinstance(value, list | tuple) or getattr(value, "ndim", None)) and len(value):
        depth, value = depth + 1, value[0]
    return depth, value.tolist() if hasattr(value, "tolist") else value


def without_arrays(value: Any) -> Any:
    """A record, or a list of them, as plain data and without its images."""
    if isinstance(value, Mapping) and "role" not in value:
        return {key: _plain(_without_bulk(key, value)) for key in value}
    is_nested = isinstance(value, list | tuple) and value and isinstance(value[0], Mapping)
    return list(map(without_arrays, value)) if is_nested else _plain(value)


def _plain(value: Any) -> Any:
    """The value with each array or tensor in it as a list, and each mapping as a dict."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in value}
    if isinstance(value, list | tuple):
        is_flat = bool(value) and type(value[0]) is int
        return list(value if is_flat else map(_plain, value))
    return value


def _without_bulk(key: Any, record: Mapping[Any, Any]) -> Any:
    """A column's value, without images, pixels and objects, which may be huge."""
    value = record[key]
    if key in MEDIA and isinstance(value, list):
        return [_without_bulk(key, {key: one}) if type(one) is list else LEFT_OUT for one in value]
    if key in MEDIA:
        return None if value is None else LEFT_OUT
    if key in COLUMNS or "input_ids" not in record:
        return value
    depth, leaf = first_leaf(value)
    is_pixels = depth > 2 or (depth and type(leaf) is float and not PER_TOKEN_NAME.search(str(key)))
    is_plain = isinstance(leaf, str | int | float | list | dict | None)
    return value if is_plain and not is_pixels else LEFT_OUT
