"""Finds the embedding among a checkpoint's files, wherever those are. Nothing is unpickled."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, explained
from explorer.model import adapter
from explorer.model.adapter import INPUT_LAYER, OUTPUT_LAYER
from explorer.model.tensors import (
    AGAIN,
    MOST_HEADER_BYTES,
    SafetensorsHeader,
    Tensor,
    header_for,
    read_header,
)
from explorer.runtime import policy

SINGLE, INDEX = "model.safetensors", "model.safetensors.index.json"
PICKLE = re.compile(r"((pytorch_|adapter_)?model|consolidated)[\w.-]*\.(bin|pt|pth|ckpt)")
INPUT, OUTPUT = (re.compile(rf"{layer}\.weight") for layer in (INPUT_LAYER, OUTPUT_LAYER))
MOST_FILES = 500
IS_A_PICKLE = "is a pickle, which can run code and so is never opened. Save it as safetensors."


class NoWeights(ExplorerError):
    """There are no weights to read, which is not a fault."""


class EmbeddingTensors(NamedTuple):
    """The tensors of a checkpoint that make its embeddings, which is all that is ever read."""

    # Of a model: the input embedding, and then the output embedding if that is stored too.
    tensors: list[Tensor]
    # Of a PEFT adapter: the text of its config.
    adapter_config: str | None = None

    def header(self) -> bytes:
        """The start of a safetensors file in which these tensors follow, end to end."""
        config = self.adapter_config
        return header_for(self.tensors, {adapter.CONFIG: config} if config else None)

    def size_to_transfer(self) -> int:
        """The bytes to download or upload, which must be within the limit."""
        size = sum(tensor.size for tensor in self.tensors)
        what = f"The embedding, of {policy.describe_size(size)},"
        fix = "Use the command on its folder."
        policy.require_size(what, size, policy.current().weights_bytes, fix)
        return size


class Checkpoint(NamedTuple):
    """The files of one folder: on disk, on the Hub, or in a visitor's browser."""

    names: Collection[str]
    size: Callable[[str], int]
    # Bytes `start` to `end` of a file.
    read: Callable[[str, int, int], bytes]

    def excerpt(self, vocab_size: int) -> EmbeddingTensors:
        headers = list(map(self._header, self._files()))
        tensors = [tensor for header in headers for tensor in header.tensors]
        if config := self._adapter_config(headers):
            found = adapter.tensors_of_embeddings(tensors, vocab_size)
        else:
            found = self._embeddings([t for t in tensors if len(t.shape) == 2], vocab_size)
        for tensor in found:
            tensor.require_readable()
        return EmbeddingTensors(found, config)

    def _adapter_config(self, headers: list[SafetensorsHeader]) -> str | None:
        """A PEFT adapter's config. None for a whole model, even one merged into that folder."""
        if adapter.CONFIG in self.names and not {SINGLE, INDEX}.intersection(self.names):
            return json.dumps(self._json(adapter.CONFIG))
        # An excerpt that was downloaded or uploaded has the config in its header.
        metadata = headers[0].metadata if headers else None
        config = metadata.get(adapter.CONFIG) if isinstance(metadata, dict) else None
        return config if isinstance(config, str) else None

    def _embeddings(self, matrices: list[Tensor], vocab_size: int) -> list[Tensor]:
        def likeliest(name: re.Pattern[str]) -> Tensor | None:
            # A model of images or sound has other embeddings too, of other heights.
            named = [tensor for tensor in matrices if name.fullmatch(tensor.name)]
            return min(named, key=lambda tensor: abs(tensor.shape[0] - vocab_size), default=None)

        inputs, outputs = likeliest(INPUT), likeliest(OUTPUT)
        if inputs is None and not {SINGLE, INDEX}.intersection(self.names):
            raise NoWeights("The safetensors files hold no embedding.")
        if inputs is None:
            raise ExplorerError(
                "No tensor has a name that is usual for an embedding, such as embed_tokens.weight. "
                "Save the model with transformers, and not quantised."
            )
        # A classifier's head has the same names, and only a few rows. The config's
        # tie_word_embeddings is not asked: transformers ties no two tensors that differ.
        has_outputs = outputs and outputs.shape[0] > inputs.shape[0] / 2
        return [inputs, outputs] if outputs and has_outputs else [inputs]

    def _files(self) -> list[str]:
        """The safetensors files that may hold an embedding."""
        if SINGLE in self.names:
            return [SINGLE]
        if INDEX in self.names:
            shards = self._json(INDEX).get("weight_map")
            if not isinstance(shards, dict):
                raise ExplorerError(f"{INDEX} has no weight_map. {AGAIN}")
            names = (name for name in shards if INPUT.fullmatch(name) or OUTPUT.fullmatch(name))
            return sorted({str(shards[name]) for name in names})[:MOST_FILES]
        if files := sorted(name for name in self.names if name.endswith(".safetensors")):
            return files[:MOST_FILES]
        if pickles := sorted(filter(PICKLE.fullmatch, self.names)):
            raise ExplorerError(f"{pickles[0]} {IS_A_PICKLE}")
        raise NoWeights("There are no safetensors weights beside the tokenizer.")

    def _header(self, file: str) -> SafetensorsHeader:
        if file not in self.names:
            raise ExplorerError(f"{INDEX} names {file[:200]}, which is missing. Add that shard.")
        return read_header(file, self.size(file), lambda start, end: self.read(file, start, end))

    def _json(self, name: str) -> dict[str, Any]:
        size = self.size(name)
        policy.require_size(name, size, MOST_HEADER_BYTES, AGAIN)
        with explained(f"{name} is not a JSON object", AGAIN):
            return dict(json.loads(self.read(name, 0, size)))
