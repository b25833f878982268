"""Where an audit's records come from, files or Python objects, and how they are batched."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, NoReturn

import pandas as pd

from explorer.core.errors import ExplorerError, one_line
from explorer.corpus import records, shards
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.corpus.rows import BadRow, NumberedRows, Skipped, Unreadable
from explorer.prompts.chat.request import is_chat_record
from explorer.prompts.trainer.batches import split
from explorer.prompts.trainer.columns import COLUMNS, columns_of, without_arrays
from explorer.runtime import policy, progress
from explorer.tools.audit.report import Place

BATCH_BYTES = 256 * 1024
BATCH_RECORDS = 500


class Source(NamedTuple):
    name: str
    rows: Callable[[], NumberedRows]
    # False for a file such as a README, which may lie among a data set's without being one.
    must_hold_records: bool = True
    # The share of its rows that has been read, if it is no file and knows that.
    share: Callable[[], float] = lambda: 0


class Batch(NamedTuple):
    places: list[Place]
    # Each record is pickled as it is read, which tells its size.
    pickled: list[bytes]


def of_file(file: File, reader: Reader, is_named: bool = False) -> Source:
    if shards.holds_ids(file):
        return Source(file.name, _refuse_shard)
    must = is_named or records.may_hold_records(file.name) or records.ARCHIVE.search(file.name)
    return Source(file.name, partial(reader.rows, file), bool(must))


def _refuse_shard() -> NoReturn:
    raise Unreadable("it is a token shard: audit it by itself, and leave it out here")


def paths_or_sources(data: Any) -> tuple[list[Any], list[Source]]:
    """The paths that `data` names, or else the Python objects that hold its records."""
    if isinstance(data, str | os.PathLike):
        return [data], []
    if isinstance(data, Source):
        return [], [data]
    name = type(data).__name__
    if isinstance(data, Mapping) and _holds_splits(data):
        return [], [_of_iterable(str(split_name), rows) for split_name, rows in data.items()]
    if isinstance(data, Mapping):
        data = [data]
    elif isinstance(data, pd.DataFrame):
        data = (row.dropna().to_dict() for _, row in data.iterrows())
    items = _iterator(data)
    first = list(islice(items, 1))
    if first and isinstance(first[0], str | os.PathLike):
        return [*first, *items], []
    return [], [_of_iterable(name, chain(first, items))]


def _holds_splits(data: Mapping[Any, Any]) -> bool:
    """Whether the data is like a DatasetDict, and not one record or one batch."""
    values = (one[0] if isinstance(one, list) and one else one for one in data.values())
    has_plain_value = any(isinstance(value, str | int | float | None) for value in values)
    return not (has_plain_value or is_chat_record(data)) and COLUMNS.isdisjoint(columns_of(data))


def _iterator(data: Any) -> Iterator[Any]:
    """The data's records. A torch Dataset has `__getitem__` alone, and may never stop."""
    if isinstance(data, Iterable):
        return iter(data)
    if hasattr(data, "__getitem__") and hasattr(data, "__len__"):
        return map(data.__getitem__, range(len(data)))
    raise ExplorerError(f"The data is {type(data).__name__}. Give paths, records or batches.")


def _of_iterable(name: str, data: Any) -> Source:
    return Source(name, partial(enumerate, map(without_arrays, _iterator(data)), 1))


def batches(source: Source, skipped: Skipped, damaged: dict[str, str]) -> Iterator[Batch]:
    """The records in batches. Bad rows go to `skipped`, and a damaged source to `damaged`."""
    batch, size, row = Batch([], []), 0, 0
    try:
        for row, value in source.rows():
            progress.checkpoint()
            pickled = _pickled(value)
            if isinstance(pickled, BadRow):
                skipped.row(source.name, row, pickled.reason)
                continue
            for number, record in enumerate(pickled, 1):
                batch.places.append(Place(source.name, row, number if pickled[1:] else 0))
                batch.pickled.append(record)
                size += len(record)
            if size >= BATCH_BYTES or len(batch.pickled) >= BATCH_RECORDS:
                yield batch
                batch, size = Batch([], []), 0
        if not row:
            raise Unreadable("it is empty")
    except Unreadable as reason:
        skipped.rest_of(source.name, str(reason))
        if source.must_hold_records or row:
            damaged[source.name] = str(reason)
    if batch.pickled:
        yield batch


def _pickled(value: Any) -> list[bytes] | BadRow:
    """The records of one row, pickled."""
    if isinstance(value, BadRow):
        return value
    try:
        pickled = list(map(pickle.dumps, split(value)))
    except RecursionError:
        return BadRow("nested too deeply")
    except (ExplorerError, pickle.PicklingError, TypeError, AttributeError) as error:
        return BadRow(one_line(error))
    if max(map(len, pickled)) > (limit := policy.current().text_bytes):
        return BadRow(f"over the limit of {policy.describe_size(limit)} for one record")
    return pickled
