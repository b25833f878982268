"""Symbol BPE: pieces such as `<ws><ws><m:return>`, joined in left-to-right sweeps.

It has no library, so this file is its definition. docs/your-own.md states the rules.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Ints, Kind, Tokenization
from explorer.engines.engine import Engine, Facts
from explorer.engines.special_names import POSSIBLE
from explorer.engines.steps import Merge, Trace, Word
from explorer.engines.vocabulary import Entry, Vocabulary

Granularity = Literal["byte", "char", "word"]
BLANKS = {" ": "<ws>", "\n": "<nl>"}
BYTES = [f"<b:{byte:02X}>" for byte in range(256)]


class SymbolEngine(Engine):
    editable_as = "symbols"
    vocabulary: Vocabulary

    def __init__(self, ids: Mapping[str, int], granularity: Granularity, unk_id: int | None):
        self.ids, self.granularity, self.unk_id = ids, granularity, unk_id
        macros = _macros(ids)
        self._whole = {**{macro[3:-1]: macro for macro in macros}, **BLANKS}
        self._symbols = {symbol: text.encode() for text, symbol in self._whole.items()}
        self._symbols |= {symbol: bytes([byte]) for byte, symbol in enumerate(BYTES)}
        self._symbol = re.compile("|".join([*map(re.escape, macros), "<ws>|<nl>|<b:..>|<m:.+?>"]))
        run = r"\w+|." if granularity == "word" else "."
        self._split = re.compile("|".join([*(re.escape(m[3:-1]) for m in macros), run]), re.S)

        # A symbol that the vocabulary lacks can still merge, so merging works on places in
        # this list and turns to ids at the end.
        self._pieces = list({**ids, **self._symbols})
        self._places = {piece: place for place, piece in enumerate(self._pieces)}
        spellings = {piece: self._spell(piece) for piece in self._pieces}
        self._lengths = np.array([len(spelling) for spelling in spellings.values()])
        absent = -1 if unk_id is None else unk_id
        self._ids = np.array([ids.get(piece, absent) for piece in self._pieces])
        joins = np.array([*sorted(self._joins()), (len(self._pieces) ** 2, 0)])
        self._pairs, self._joined = joins[:, 0].copy(), joins[:, 1].copy()

        ordinary = {*self._symbols, *(self._pieces[n] for n in self._joined[:-1].tolist())}
        specials = {
            piece: id_
            for piece, id_ in ids.items()
            if piece.startswith("<") and POSSIBLE.fullmatch(piece) and piece not in ordinary
        }
        self.vocabulary = self._vocabulary(spellings, specials)
        self.facts = Facts(
            "built in",
            "symbol BPE",
            self.vocabulary.size,
            specials,
            parses_specials=False,
            roles={} if unk_id is None else {"unk": self.piece(unk_id)},
            bytes_as="alphabet" if granularity == "byte" else "fallback",
            unknown_id=unk_id,
            local=False,
        )

    def _spell(self, piece: str) -> bytes:
        literals, symbols = self._symbol.split(piece), self._symbol.findall(piece)
        spelled = (self._symbols.get(symbol, symbol[3:-1].encode()) for symbol in symbols)
        return b"".join(text.encode() + next(spelled, b"") for text in literals)

    def _joins(self) -> Iterator[tuple[int, int]]:
        """Every two neighbours that make a piece, as one number, with that piece's place."""
        places = self._places
        for piece in self.ids:
            for cut in range(1, len(piece)):
                if piece[:cut] in places and piece[cut:] in places:
                    yield places[piece[:cut]] * len(places) + places[piece[cut:]], places[piece]

    def _vocabulary(self, spellings: dict[str, bytes], specials: dict[str, int]) -> Vocabulary:
        pieces = {id_: piece for piece, id_ in self.ids.items()}
        kinds = dict.fromkeys(specials.values(), Kind.SPECIAL)
        if self.granularity != "byte":
            kinds |= {id_: Kind.BYTE for id_, piece in pieces.items() if "<b:" in piece}
        by_id = {id_: spellings[piece] for id_, piece in pieces.items()}
        if self.unk_id is not None:
            kinds[self.unk_id] = Kind.UNKNOWN
            by_id.setdefault(self.unk_id, b"<UNK>")
        shadowed = [
            Entry(id_, piece, spellings[piece], Kind.TEXT)
            for piece, id_ in self.ids.items()
            if pieces[id_] != piece
        ]
        return Vocabulary(by_id, kinds, pieces, shadowed)

    def _fall_back(self, part: str) -> list[str]:
        if part in self._whole:
            return [self._whole[part]]
        if self.granularity != "byte" and part in self.ids:
            return [part]
        if len(part) > 1:
            return [s for c in part for s in ([c] if c in self.ids else _as_bytes(c))]
        return _as_bytes(part)

    def _first_symbols(self, parts: list[str]) -> Ints:
        places = {part: [self._places[s] for s in self._fall_back(part)] for part in set(parts)}
        return np.fromiter(chain.from_iterable(map(places.__getitem__, parts)), np.int64)

    def _sweeps(self, places: Ints) -> Iterator[tuple[Ints, Ints]]:
        """For each sweep: the indexes that took in their right neighbour, and the new symbols."""
        while len(places) > 1:
            pairs = places[:-1] * len(self._pieces) + places[1:]
            found = np.searchsorted(self._pairs, pairs)
            joinable = np.flatnonzero(self._pairs[found] == pairs)
            if not len(joinable):
                return
            # A sweep moves past both, so in a run of joinable pairs every second one joins.
            opens = np.diff(joinable, prepend=-2) > 1
            run_starts = np.maximum.accumulate(np.where(opens, joinable, 0))
            lefts = joinable[(joinable - run_starts) % 2 == 0]
            places = places.copy()
            places[lefts] = self._joined[found[lefts]]
            places = np.delete(places, lefts + 1)
            yield lefts, places

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        places = self._first_symbols(self._split.findall(text))
        bounds = np.append(0, np.cumsum(self._lengths[places]))
        for lefts, merged in self._sweeps(places):
            bounds, places = np.delete(bounds, lefts + 1), merged
        ids = self._ids[places]
        if (ids < 0).any():
            raise ExplorerError(
                f"The vocabulary lacks {self._pieces[places[ids.argmin()]]} and names no unknown "
                "token. Add the symbol, or state unk_id in a recipe."
            )
        spans = align.Spans(bounds[:-1], bounds[1:])
        return self.vocabulary.tokenization(text.encode(), ids, spans)

    def trace(self, text: str, parse: bool | None) -> Trace:
        parts = self._split.findall(text)
        places = self._first_symbols(parts)
        symbols = [self._pieces[place] for place in places.tolist()]
        bounds, merges = np.arange(len(places) + 1), []
        for sweep, (lefts, merged) in enumerate(self._sweeps(places), 1):
            for done, left in enumerate(lefts.tolist()):
                start, middle, end = bounds[left : left + 3].tolist()
                merges.append(Merge(start, middle, end, sweep, self._pieces[merged[left - done]]))
            bounds, places = np.delete(bounds, lefts + 1), merged
        lacking = (p for p in parts if p not in self._whole and p not in self.ids)
        fallbacks = {p: self._fall_back(p) for p in lacking if self.granularity != "byte"}
        ids = self._ids[places].tolist()
        word = Word(text, "sweeps", ids, symbols, merges, fallbacks=fallbacks)
        return Trace(text, [word] if text else [])


def _as_bytes(character: str) -> list[str]:
    return [BYTES[byte] for byte in character.encode()]


def _macros(ids: Mapping[str, Any]) -> list[str]:
    """The macros that are pieces by themselves, longest first.

    `<m:->>` is the macro for `->`, unless `<m:->` is a macro and this is it followed by `>`.
    """
    macros: list[str] = []
    for piece in sorted((p for p in ids if re.fullmatch("<m:.+>", p, re.S)), key=len):
        if "><" not in piece[3:-1] and not piece.startswith(tuple(macros)):
            macros.append(piece)
    return macros[::-1]
