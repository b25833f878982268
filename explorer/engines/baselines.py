"""The two tokenizers with nothing learned: an id is a byte, or an id is a character."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from explorer.core import align
from explorer.core.tokens import Ints, Tokenization
from explorer.engines.engine import Engine, Facts
from explorer.engines.ranks import NO_SPLITTING, RankEngine, RankTable
from explorer.engines.steps import Trace, Word
from explorer.engines.vocabulary import Vocabulary

# Unicode keeps the code points between these for UTF-16's surrogates, which no text holds.
CODE_POINTS = (range(0xD800), range(0xE000, 0x110000))


def byte_engine() -> Engine:
    """A BPE before its first merge."""
    return RankEngine(RankTable({bytes([byte]): byte for byte in range(256)}, NO_SPLITTING))


class _Spellings(Mapping[int, bytes]):
    """Each code point's UTF-8, without the 100 MB of a dictionary."""

    def __getitem__(self, id_: int) -> bytes:
        try:
            return chr(id_).encode()
        except (ValueError, OverflowError):
            raise KeyError(id_) from None

    def __iter__(self) -> Iterator[int]:
        return chain(*CODE_POINTS)

    def __len__(self) -> int:
        return sum(map(len, CODE_POINTS))


class CodePointEngine(Engine):
    def __init__(self) -> None:
        self.vocabulary = Vocabulary(_Spellings(), {}, {})
        self.facts = Facts("built in", "characters", self.vocabulary.size, is_verbatim=True)

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        return [np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.int64) for text in texts]

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        (ids,) = self.encode_ids([text], parse, bos_eos)
        bounds = np.flatnonzero(~align.inside_character(text.encode()))
        codes = np.zeros(len(ids), np.uint8)
        return Tokenization(text.encode(), ids, bounds[:-1], bounds[1:], codes, self.piece)

    def trace(self, text: str, parse: bool | None) -> Trace:
        return Trace(text, [Word(character, "lookup", [ord(character)]) for character in text])
