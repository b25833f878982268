"""The embeddings of a torch model in this process, as a trainer holds it. torch is not imported."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints
from explorer.engines.engine import Engine
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import Evidence, Weights, judge, seeds_of
from explorer.model.tensors import BLOCK_VALUES, Floats, Matrix, Tensor, runs_of

# By the engine of a trainer's tokenizer: its model's weights, or why they cannot be read.
LIVE_WEIGHTS: WeakKeyDictionary[Engine, Weights | str] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class LiveMatrix(Matrix):
    """A layer's weight, on any device. A few rows at a time are copied from it."""

    weight: Any
    is_trainable: bool

    @classmethod
    def of(cls, name: str, layer: Any) -> Self:
        weight = layer.weight.detach()
        if weight.ndim != 2 or weight.is_meta or not weight.is_floating_point():
            raise ExplorerError(f"The model's {name} embedding is sharded, offloaded or quantised.")
        is_trainable = any(parameter.requires_grad for parameter in layer.parameters())
        return cls(Path(), Tensor("", name, "", tuple(weight.shape), 0, 0), weight, is_trainable)

    def blocks(self, ids: Ints | None = None) -> Iterator[tuple[slice, Floats]]:
        step = max(BLOCK_VALUES // self.tensor.shape[1], 1)
        for start, stop in [(0, self.rows)] if ids is None else runs_of(ids):
            for at in range(start, stop, step):
                rows = slice(at, min(at + step, stop))
                yield rows, np.array(self.weight[rows].cpu().float().numpy())


def judge_live(tokenizer: Tokenizer, model: Any) -> Weights | str:
    """The model's judged embeddings, or why they cannot be read."""
    try:
        with explained("The model's embedding cannot be read"):
            inputs, outputs = model.get_input_embeddings(), model.get_output_embeddings()
            first = LiveMatrix.of("input", inputs)
            is_tied = outputs is None or outputs.weight is inputs.weight
            matrices: list[Matrix] = (
                [first] if is_tied else [first, LiveMatrix.of("output", outputs)]
            )
            weights = judge(matrices, seeds_of(tokenizer))
    except ExplorerError as error:
        return str(error)
    # torch keeps the row of `padding_idx` at zero on purpose.
    padding = getattr(inputs, "padding_idx", None)
    if padding is not None and weights.evidence[padding] == Evidence.ZEROS:
        weights.evidence[padding] = Evidence.NOTHING
    return weights


def are_about_to_be_learned(weights: Weights, ids: Ints) -> bool:
    """Whether `ids` have new rows, still at the mean, in embeddings that this run will train."""
    is_trained = all(isinstance(one, LiveMatrix) and one.is_trainable for one in weights.matrices)
    return is_trained and bool((weights.evidence[ids] == Evidence.MEAN).all())
