"""Small GGUF files, written by llama.cpp's own `gguf` package."""

import importlib
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
from gguf import TokenType
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

from tests import references
from tests.model_cases import FOLDER


def _is_importable(name):
    try:
        return bool(importlib.import_module(name))
    except (ImportError, RuntimeError):
        return False


needs_llama_cpp = pytest.mark.skipif(
    not _is_importable("llama_cpp"),
    reason='llama-cpp-python cannot be imported. For these tests, run: pip install ".[gguf]"',
)


@cache
def _trained(kind):
    library = kind()
    lines = references.real_code(30_000).splitlines(keepends=True)
    library.train_from_iterator(lines, vocab_size=500, show_progress=False)
    model = json.loads(library.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), model.get("merges")


def bpe(writer):
    pieces, merges = _trained(ByteLevelBPETokenizer)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*pieces, "<|endoftext|>", "<|im_start|>", "[INST]"])
    added = [TokenType.CONTROL, TokenType.CONTROL, TokenType.USER_DEFINED]
    writer.add_token_types([TokenType.NORMAL] * len(pieces) + added)
    writer.add_token_merges([" ".join(merge) for merge in merges])
    writer.add_bos_token_id(len(pieces) + 1)
    writer.add_eos_token_id(len(pieces))


def spm(writer, with_bytes=True):
    description = json.loads((FOLDER / "sound-split-on-space" / "tokenizer.json").read_bytes())
    ids = description["model"]["vocab"]
    pieces = [p for p in sorted(ids, key=ids.get) if with_bytes or not p.startswith("<0x")]
    types = [TokenType.BYTE if p.startswith("<0x") else TokenType.NORMAL for p in pieces[3:]]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(pieces)
    writer.add_token_scores([-float(place) for place in range(len(pieces))])
    writer.add_token_types([TokenType.UNKNOWN, TokenType.CONTROL, TokenType.CONTROL, *types])
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def wordpiece(writer):
    pieces, _ = _trained(BertWordPieceTokenizer)
    # llama.cpp marks the start of a word, where BERT marks the rest of it.
    marked = [p[2:] if p.startswith("##") else f"▁{p}" for p in pieces[5:]]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(pieces[:5] + marked)
    writer.add_token_types([TokenType.CONTROL] * 5 + [TokenType.NORMAL] * len(marked))
    writer.add_pad_token_id(0)
    writer.add_unk_token_id(1)
    writer.add_bos_token_id(2)
    writer.add_sep_token_id(3)
    writer.add_mask_token_id(4)


KINDS = {"gguf-bpe": bpe, "gguf-spm": spm, "gguf-wordpiece": wordpiece}


def write(path, kind="gguf-bpe", change=None, architecture="llama"):
    """`kind` is a name in KINDS, or a function like theirs. `change` gets the writer too."""
    writer = gguf.GGUFWriter(path, architecture)
    KINDS.get(kind, kind)(writer)
    if change:
        change(writer)
    writer.add_tensor("token_embd.weight", np.zeros((8, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def library(path: Path) -> Any:
    from llama_cpp import Llama

    return Llama(str(path), vocab_only=True, verbose=False)


def encoder(path: Path) -> Callable[[str], list[int]]:
    real = library(path)
    return lambda text: real.tokenize(text.encode(), add_bos=False, special=True)
