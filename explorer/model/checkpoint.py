"""Finds the embedding among a checkpoint's files, wherever those are. Nothing is unpickled."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, explained
from explorer.model.tensors import AGAIN, MOST_HEADER_BYTES, Matrix, Tensor, tensors_in
from explorer.runtime import policy

SINGLE, INDEX = "model.safetensors", "model.safetensors.index.json"
PICKLE = re.compile(r"(pytorch_model|model|consolidated)[\w.-]*\.(bin|pt|pth|ckpt)")
INPUT = re.compile(
    r"(.*\.)?(wte|shared|embed(_in|_tokens)?|(word_|tok_|token_)?embeddings?)\.weight"
)
OUTPUT = re.compile(
    r"(.*\.)?(lm_head(\.decoder|\.linear)?|embed_out|head|output(_layer)?|proj_out"
    r"|predictions\.decoder|vocab_projector)\.weight"
)
MOST_FILES = 500


class NoWeights(ExplorerError):
    """There are no weights to read, which is not a fault."""


class Checkpoint(NamedTuple):
    """The files of one folder: on disk, on the Hub, or in a visitor's browser."""

    names: Collection[str]
    size: Callable[[str], int]
    # Bytes `start` to `end` of a file.
    read: Callable[[str, int, int], bytes]

    def embeddings(self, vocab_size: int) -> list[Tensor]:
        """The input embedding, and then the output embedding if the two are not tied."""
        matrices = [
            tensor for file in self._files() for tensor in self._in(file) if len(tensor.shape) == 2
        ]

        def likeliest(name: re.Pattern[str]) -> Tensor | None:
            # A model of images or sound has other embeddings too, of other heights.
            named = [tensor for tensor in matrices if name.fullmatch(tensor.name)]
            return min(named, key=lambda tensor: abs(tensor.shape[0] - vocab_size), default=None)

        inputs, outputs = likeliest(INPUT), likeliest(OUTPUT)
        if inputs is None and not {SINGLE, INDEX}.intersection(self.names):
            raise NoWeights("The weights hold no embedding. For an adapter, merge it in first.")
        if inputs is None:
            raise ExplorerError(
                "No tensor has a name that is usual for an embedding, such as embed_tokens.weight. "
                "Save the model with transformers, and not quantised."
            )
        found = [inputs]
        # A classifier's head has the same names, and only a few rows.
        if outputs and outputs.shape[0] > inputs.shape[0] / 2 and not self._is_tied():
            found.append(outputs)
        for tensor in found:
            tensor.require_readable()
        return found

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
            raise ExplorerError(
                f"{pickles[0]} is a pickle, which can run code and so is never opened. "
                "Save the model as safetensors."
            )
        raise NoWeights("There are no safetensors weights beside the tokenizer.")

    def _in(self, file: str) -> list[Tensor]:
        if file not in self.names:
            raise ExplorerError(f"{INDEX} names {file[:200]}, which is missing. Add that shard.")
        return tensors_in(file, self.size(file), lambda start, end: self.read(file, start, end))

    def _is_tied(self) -> bool:
        config = self._json("config.json") if "config.json" in self.names else {}
        return config.get("tie_word_embeddings") is True

    def _json(self, name: str) -> dict[str, Any]:
        size = self.size(name)
        policy.require_size(name, size, MOST_HEADER_BYTES, AGAIN)
        with explained(f"{name} is not a JSON object", AGAIN):
            return dict(json.loads(self.read(name, 0, size)))


def size_to_transfer(tensors: list[Tensor]) -> int:
    """The bytes to download or upload, which must be within the limit."""
    size = sum(tensor.size for tensor in tensors)
    what, fix = f"The embedding, of {policy.describe_size(size)},", "Use the command on its folder."
    policy.require_size(what, size, policy.current().weights_bytes, fix)
    return size


def matrices_in(paths: Mapping[str, Path], vocab_size: int) -> list[Matrix]:
    """The embeddings in the files of one folder, which are given by name."""

    def read(name: str, start: int, end: int) -> bytes:
        with paths[name].open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    checkpoint = Checkpoint(paths, lambda name: paths[name].stat().st_size, read)
    with explained("The weights cannot be read", "Check the files and their permissions."):
        return [Matrix(paths[tensor.file], tensor) for tensor in checkpoint.embeddings(vocab_size)]
