"""A transformers or TRL trainer as an audit's source: the batches that its own collator makes.

Its DataLoader is not used: that shuffles, and moves each batch to the GPU. The rows are collated
in order, so that each record keeps the number of its row.
"""

import copy
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, takewhile
from typing import Any

from explorer.core.errors import ExplorerError, explained, one_line
from explorer.core.wording import listed
from explorer.corpus.rows import BadRow, Unreadable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import TokenizerLike, load
from explorer.model.live import LIVE_WEIGHTS, judge_live
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.prompts.trainer.batches import rows_of
from explorer.prompts.trainer.columns import (
    FROM_TRAINER,
    IDS,
    IGNORED,
    IN_BATCH,
    KEEPS_LAST,
    LEFT_OUT,
    ROW,
    SIDES,
    UNLABELLED,
    Record,
    columns_of,
    first_leaf,
    without_arrays,
)
from explorer.runtime.untouched import copy_of, reachable
from explorer.tools.audit.sources import Source

ONE_SHOT = (
    "The trainer's data set is a stream that can be read only once, so an audit would use it up. "
    "Audit a trainer that is built on a list of its first records, or on a stream that restarts."
)
NO_ROWS = (
    "The trainer's train_dataset is empty. TRL drops each row whose prompt fills max_length, "
    "so raise that."
)


def is_trainer(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("train_dataset", "data_collator", "args", "model"))


class LiveTrainer:
    """Reads a trainer through copies of it, of its collator and of any stream."""

    def __init__(self, trainer: Any) -> None:
        args, data, collator = trainer.args, trainer.train_dataset, trainer.data_collator
        if data is None:
            raise ExplorerError("The trainer has no train_dataset. Give it one.")
        if isinstance(data, Sized) and not len(data):
            raise ExplorerError(NO_ROWS)
        collator = copy_of(collator, trainer) or copy.copy(collator)
        self._trainer = trainer = copy.copy(trainer)  # Its methods remember what they work out.
        self._size, self._rows_read = args.per_device_train_batch_size, 0
        self._is_stream = not (isinstance(data, Sized) and hasattr(data, "__getitem__"))
        self._is_stream |= any(base.__name__ == "IterableDataset" for base in type(data).__mro__)
        steps = args.max_steps * args.gradient_accumulation_steps * args.world_size
        self._total = len(data) if isinstance(data, Sized) else steps * self._size
        self._flags = {IN_BATCH: True, FROM_TRAINER: True}
        if getattr(args, "truncation_mode", "") == "keep_end" and not getattr(args, "packing", 0):
            self._flags[KEEPS_LAST] = args.max_length
        self._data = self._fed = _restarted(data) if self._is_stream else data
        # The trainer drops the columns that its model does not take, in one of these two ways.
        if hasattr(data, "remove_columns") and not self._is_stream:
            with explained("The trainer cannot read its data set"):
                self._fed = trainer._remove_unused_columns(data)
            self._data = data.with_format(None).remove_columns(self._fed.column_names)
            self._collate = collator
        else:
            self._collate = trainer._get_collator_with_removed_columns(collator)

    def tokenizer(self, given: TokenizerLike | None) -> Tokenizer:
        """The trainer's tokenizer, with its training template and its model's embedding."""
        trainer, model = self._trainer, self._trainer.model
        own = trainer.processing_class or getattr(trainer.data_collator, "tokenizer", None)
        if (source := getattr(own, "tokenizer", own) if given is None else given) is None:
            raise ExplorerError("The trainer has no tokenizer. Call audit(trainer, tokenizer).")
        tokenizer = as_in_transformers(load(source))
        if template := getattr(trainer, "chat_template", None):
            tokenizer = tokenizer.with_template(template)
        engine = copy.copy(tokenizer.engine)  # A loaded one may be shared.
        facts = replace(tokenizer.facts, checkpoint=None, notes=list(self._notes()))
        with suppress(AttributeError, NotImplementedError):  # As in a plain torch module.
            layer = model.get_input_embeddings()
            rows = getattr(layer, "num_embeddings", None) or len(layer.weight)
            facts = replace(facts, model_size=rows)
            positions = model.config.max_position_embeddings
            if 0 < positions < (facts.max_length or positions + 1):
                facts = replace(facts, max_length=positions, max_length_source="its config")
        engine.facts = facts
        LIVE_WEIGHTS[engine] = judge_live(tokenizer, model)
        return Tokenizer(tokenizer.name, engine)

    def _notes(self) -> Iterator[str]:
        yield "The batches are those of the trainer's collator, checked against its live model."
        if not isinstance(self._trainer.train_dataset, Sized):
            yield f"Its stream was read only as far as max_steps goes, to row {self._total:,}."
        if not _is_inherited(self._trainer.get_train_dataloader):
            yield "Its own get_train_dataloader was not used: audit what that returns too."

    def source(self) -> Source:
        return Source("train_dataset", self._rows, share=lambda: self._rows_read / self._total)

    def _rows(self) -> Iterator[tuple[int, Any]]:
        for rows, fed in self._batches():
            try:
                records: list[Any] = self._records(rows, fed)
            except ExplorerError as error:
                records = [[BadRow(one_line(error))]] * len(rows)
            for found in records:
                self._rows_read += 1
                yield self._rows_read, found if found[1:] else found[0]

    def _batches(self) -> Iterator[tuple[list[Any], list[Any]]]:
        """Each batch's rows with their raw columns, and as the collator is given them."""
        try:
            with explained("the data set fails"):
                if self._is_stream:
                    stream = islice(self._data, self._total)
                    batches = (list(islice(stream, self._size)) for _ in count())
                    yield from ((rows, rows) for rows in takewhile(bool, batches))
                    return
                for start in range(0, self._total, self._size):
                    indexes = list(range(start, min(start + self._size, self._total)))
                    fed = _taken(self._fed, indexes)
                    yield fed if self._fed is self._data else _taken(self._data, indexes), fed
        except ExplorerError as error:
            raise Unreadable(one_line(error)) from None

    def _records(self, rows: list[Any], fed: list[Any]) -> list[list[Record]]:
        """For each row of the data set, what the collator has made of it."""
        made = self._collated(fed)
        if _is_pair(fed[0]) and "input_ids" in made[0] and len(made) == 2 * len(fed):
            # All the chosen sides come first.
            made = list(map(_paired, made[: len(fed)], made[len(fed) :]))
        if len(made) != len(fed) and fed[1:]:  # It has joined the rows, as for padding_free.
            alone = zip(rows, fed, strict=True)
            return [self._records([row], [given])[0] for row, given in alone]
        groups = [[one] for one in made] if fed[1:] else [made]
        return [
            [_beside(one, row, given) | self._flags for one in group]
            for group, row, given in zip(groups, rows, fed, strict=True)
        ]

    def _collated(self, rows: list[Any]) -> list[Record]:
        with explained("The collator fails, so training would crash"):
            batch = self._collate(list(map(_own_copy, rows)))
        if not isinstance(batch, Mapping) or columns_of(batch).keys().isdisjoint(IDS):
            keys = list(map(str, batch)) if isinstance(batch, Mapping) else []
            raise ExplorerError(
                f"The collator's batch has no input_ids (its keys: {listed(keys) or 'none'}). "
                "If the trainer generates its own ids, audit its raw records."
            )
        trainer, made = self._trainer, rows_of(without_arrays(batch))
        has_own_loss = trainer.compute_loss_func or not _is_inherited(trainer.compute_loss)
        if trainer.label_names == ["labels"] and "labels" not in batch and not has_own_loss:
            for row in made:
                row |= {"labels": [IGNORED] * len(row.get("input_ids", ())), UNLABELLED: True}
        return made


def _is_inherited(method: Any) -> bool:
    """Whether a trainer's method is that of transformers' own Trainer."""
    return str(method.__module__).startswith("transformers.")


def _restarted(stream: Any) -> Any:
    """A copy of a stream, which shares no iterator with it."""
    own, restarted = reachable(stream), copy_of(stream)
    iterators = {id(part) for part in own if isinstance(part, Iterator)}
    if restarted is None or not iterators.isdisjoint(map(id, reachable(restarted))):
        raise ExplorerError(ONE_SHOT)
    return restarted


def _taken(data: Any, indexes: list[int]) -> list[Any]:
    if getattr(data, "column_names", None) == []:
        return [{}] * len(indexes)
    return (
        data.__getitems__(indexes) if hasattr(data, "__getitems__") else [data[n] for n in indexes]
    )


def _own_copy(row: Any) -> Any:
    """A copy for the collator, which may change the rows that it is given."""
    if type(row) is not dict:
        return copy.deepcopy(row)
    return {
        key: one.clone() if hasattr(one, "clone") else copy.copy(one) for key, one in row.items()
    }


def _is_pair(row: Any) -> bool:
    return isinstance(row, Mapping) and any(
        str(key).startswith("chosen") for key in columns_of(row)
    )


def _paired(*sides: Record) -> Record:
    record = {key: value for key, value in sides[0].items() if key not in ROW}
    for side, row in zip(SIDES, sides, strict=True):
        record |= {f"{side}_{key}": row[key] for key in ROW if key in row}
    return record


def _beside(made: Record, row: Any, fed: Any) -> Record:
    """A collated row with its raw columns. Of the numbers, only the collator's reach the model."""
    raw = {}
    for key, value in columns_of(without_arrays(row)).items() if isinstance(row, Mapping) else ():
        if not isinstance(first_leaf(value)[1], int | float) or not isinstance(value, list):
            raw[key] = value
        elif key not in fed:
            raw[f"{key} (which the trainer drops)"] = LEFT_OUT
    # A packed row that holds one example has no join to show for it.
    lengths = fed.get("seq_lengths") if isinstance(fed, Mapping) else None
    if isinstance(lengths, list) and lengths == [len(made.get("input_ids", ()))]:
        raw["seq_lengths"] = lengths
    return raw | made
