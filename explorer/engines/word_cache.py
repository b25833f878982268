"""Encodes many texts by giving `tokenizers` each distinct word once.

The usual split patterns always cut between a visible character and a space, and look no further. So
the ids of "a b" are those of "a" and then those of " b". No other pipeline is encoded this way.
"""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tokenizers

from explorer.core.tokens import Ints

# It ends before a space that follows a visible character.
WORD = re.compile(r"(?=.) *[^ ]*(?:(?<![\w!-~]) +[^ ]*)*", re.S)
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_2 = LLAMA_3.replace("{1,3}", "")
USUAL_SPLITS = [
    {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    for pattern in (LLAMA_3, QWEN_2)
]
MOST_CHARACTERS = 4_000_000


def cuts_at_words(
    stages: Mapping[str, Sequence[Mapping[str, Any]]], added: Iterable[tokenizers.AddedToken]
) -> bool:
    """Whether a pipeline, given as each stage's parts, encodes each word as it would alone."""
    parts = [*stages["normalizer"], *stages["pre_tokenizer"]]
    others = [part for part in parts if part not in USUAL_SPLITS]
    # ByteLevel has GPT-2's pattern built in.
    cuts = len(others) < len(parts) or any(part.get("use_regex") for part in others)
    return (
        cuts
        and all(part["type"] != "ByteLevel" for part in parts[:-1])
        and {part["type"] for part in others} <= {"Sequence", "NFC", "Digits", "ByteLevel"}
        and not any(part.get("add_prefix_space") for part in others)
        and not any(" " in token.content or token.rstrip or token.single_word for token in added)
    )


class WordCache:
    """The ids of the words that a tokenizer has encoded so far, each packed as bytes."""

    def __init__(self, library: tokenizers.Tokenizer) -> None:
        self._library, self._ids, self._characters = library, dict[str, bytes](), 0

    def encode(self, texts: Sequence[str]) -> list[Ints]:
        if self._characters > MOST_CHARACTERS:  # Replaced, as another thread may be reading it.
            self._ids, self._characters = {}, 0
        known, split = self._ids, list(map(WORD.findall, texts))
        new = list(set[str]().union(*split).difference(known))
        found = self._library.encode_batch_fast(new, add_special_tokens=False)
        known.update(zip(new, (array("q", one.ids).tobytes() for one in found), strict=True))
        self._characters += sum(map(len, new))
        packed = (bytearray().join(map(known.__getitem__, words)) for words in split)
        return [np.frombuffer(ids, np.int64) for ids in packed]
