"""The embeddings of a model with a PEFT adapter: its base's, as the adapter changes them.

| The adapter was trained with | It holds, under the layer's name |
|---|---|
| `modules_to_save`, or a resized embedding | The whole matrix, in place of the base's |
| `trainable_token_indices` | Some rows, in place of the base's, despite the name `delta` |
| The layer in `target_modules` | Two LoRA factors, whose product is added |
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import NonNegativeInt

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Ints
from explorer.loading.config_files import Schema
from explorer.model.tensors import Floats, Matrix, Tensor

Value = TypeVar("Value")
CONFIG = "adapter_config.json"
INPUT_LAYER = r"(.*\.)?(wte|shared|embed(_in|_tokens)?|(word_|tok_|token_)?embeddings?)"
OUTPUT_LAYER = (
    r"(.*\.)?(lm_head(\.decoder|\.linear)?|embed_out|head|output(_layer)?|proj_out"
    r"|predictions\.decoder|vocab_projector)"
)
# `per_token` is the factor that has a row or a column for each token.
PART = (
    r"\.(token_adapter\.)?(?:(?P<whole>(base_layer\.|modules_to_save\.(\w+\.)?)?weight)"
    r"|(?P<rows>trainable_tokens_delta)"
    r"|(?P<per_token>lora_embedding_A|lora_B\.weight)|(?P<shared>lora_embedding_B|lora_A\.weight))"
)
MERGE_IT = "Merge it into its base, and name the merged model."


class AdapterConfig(Schema):
    base_model_name_or_path: str | None = None
    revision: str | None = None
    lora_alpha: float = 8
    alpha_pattern: dict[str, float] | None = None
    use_rslora: bool = False
    use_dora: bool = False
    modules_to_save: list[str] | None = None
    ensure_weight_tying: bool = False
    # For the input embedding, or by the end of a layer's name.
    trainable_token_indices: list[NonNegativeInt] | dict[str, list[NonNegativeInt]] | None = None
    token_indices: list[NonNegativeInt] | None = None


def parts_of(layer: str, tensors: Sequence[Tensor], vocab_size: int) -> dict[str, Tensor]:
    """What an adapter holds for the input or the output layer, by the names of `PART`'s groups."""
    layers: dict[str, dict[str, Tensor]] = {}
    for tensor in tensors:
        found = re.fullmatch(f"(?P<layer>{layer}){PART}", tensor.name)
        if found and len(tensor.shape) == 2:
            layers.setdefault(found["layer"], {})[str(found.lastgroup)] = tensor
    # A classifier's head, and an embedding of images or sound, have such names and other sizes.
    for parts in layers.values():
        sized = parts.get("whole") or parts.get("per_token")
        if sized is None or sized.shape[sized.name.endswith("_A")] > vocab_size / 2:
            return parts
    return {}


def tensors_of_embeddings(tensors: Sequence[Tensor], vocab_size: int) -> list[Tensor]:
    layers = (parts_of(layer, tensors, vocab_size) for layer in (INPUT_LAYER, OUTPUT_LAYER))
    return [tensor for parts in layers for tensor in parts.values()]


@dataclass(frozen=True)
class Adapted(Matrix):
    """A base matrix with an adapter's changes. `path` is the adapter's, and `tensor` the base's."""

    base: Matrix
    # The rows that are replaced, and their ids.
    replacements: Matrix | None = None
    ids: tuple[int, ...] = ()
    # LoRA's `per_token` and `shared` factors, and the scale of their product.
    factors: tuple[Matrix, Matrix, float] | None = None

    @property
    def rows(self) -> int:
        return max(self.base.rows, max(self.ids, default=-1) + 1)

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.path, self.base.path

    def blocks(self, ids: Ints | None = None) -> Iterator[tuple[slice, Floats]]:
        ids = np.arange(self.rows) if ids is None else ids
        own = np.array(self.ids, np.int64)
        replacements = self.replacements.take() if self.replacements else None
        product = self._factors()
        for rows, block in self._unchanged(ids):
            if replacements is not None:
                here = (own >= rows.start) & (own < rows.stop)
                block[own[here] - rows.start] = replacements[here]
            if product and rows.stop <= self.base.rows:
                block += product[0][rows] @ product[1]
            yield rows, block

    def _unchanged(self, ids: Ints) -> Iterator[tuple[slice, Floats]]:
        """The base's rows. Those that a resize is yet to add have learned nothing, as zeros."""
        yield from self.base.blocks(ids[ids < self.base.rows])
        for id_ in ids[ids >= self.base.rows].tolist():
            yield slice(id_, id_ + 1), np.zeros((1, self.tensor.shape[1]), np.float32)

    def _factors(self) -> tuple[Floats, Floats] | None:
        """Two matrices whose product has the base's shape."""
        if self.factors is None:
            return None
        per_token, shared, scale = self.factors
        left, right = per_token.take(), shared.take() * np.float32(scale)
        # An embedding's factors are stored transposed.
        return (left.T, right.T) if per_token.tensor.name.endswith("_A") else (left, right)


def adapted(
    base: Matrix, path: Path, parts: dict[str, Tensor], config: AdapterConfig, vocab_size: int
) -> Matrix:
    """One layer's matrix, with the rows and the factors among `parts`, which are in `path`."""
    replacements, ids, factors = None, list[int](), None
    if rows := parts.get("rows"):
        stated = config.trainable_token_indices or config.token_indices or []
        ids = _for_layer(stated, rows, []) if isinstance(stated, dict) else stated
        is_known = max(ids, default=0) < max(vocab_size, base.rows)
        if rows.shape != (len(ids), base.tensor.shape[1]) or not is_known:
            raise _misfit(rows, base)
        replacements = Matrix(path, rows)
    if (per_token := parts.get("per_token")) and (shared := parts.get("shared")):
        if config.use_dora:
            raise ExplorerError(f"The adapter has DoRA on {base.tensor.name}. {MERGE_IT}")
        order = -1 if per_token.name.endswith("_A") else 1
        (height, rank), (inner, width) = per_token.shape[::order], shared.shape[::order]
        if (height, width) != base.tensor.shape or rank != inner:
            raise _misfit(per_token, base)
        alpha = _for_layer(config.alpha_pattern or {}, per_token, config.lora_alpha)
        scale = alpha / (rank**0.5 if config.use_rslora else rank)
        factors = Matrix(path, per_token), Matrix(path, shared), scale
    if replacements is None and factors is None:
        return base
    return Adapted(path, base.tensor, base, replacements, tuple(ids), factors)


def _for_layer(by_name: dict[str, Value], tensor: Tensor, default: Value) -> Value:
    """The setting for a tensor's layer. A config names a layer by the end of its name."""
    return next((value for name, value in by_name.items() if f".{name}." in tensor.name), default)


def _misfit(tensor: Tensor, base: Matrix) -> ExplorerError:
    return ExplorerError(
        f"The adapter's {tensor.name} does not fit {CONFIG}, or {base.tensor.name}, which is "
        f"{base.rows:,} by {base.tensor.shape[1]:,}. Check that it names the right base."
    )
