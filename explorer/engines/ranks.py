"""Rank-based BPE, run by tiktoken: OpenAI's encodings, Tekken, Llama 3 and their relatives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import regex
import tiktoken

from explorer.core import align
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints, Kind, Tokenization, readable
from explorer.engines import meta_cuts
from explorer.engines.engine import AddedToken, Facts
from explorer.engines.faster_patterns import faster
from explorer.engines.specials import PlainTextEngine, Specials
from explorer.engines.steps import Trace, Word, merge_by_rank
from explorer.engines.vocabulary import Entry, Vocabulary, checked_size

# Specials are split off before tiktoken sees the text: it picks at random between two that
# start alike, and cannot say which of two with one id it met. With none at all its search for
# them is slow, so it gets one that is never allowed to match.
UNUSED_SPECIAL = {"\0unused\0": 2**31}
# The split pattern of a BPE that has none: the whole text is one word.
NO_SPLITTING = r"[\s\S]+"


@dataclass(frozen=True)
class RankTable:
    """All that defines a tiktoken encoding: merge ranks, a split pattern and special tokens."""

    ranks: dict[bytes, int]
    pattern: str
    # These two hold final ids. A reserved token is never matched in text.
    specials: Mapping[str, int] = field(default_factory=dict)
    reserved: Mapping[str, int] = field(default_factory=dict)
    # Added to a rank to give its id.
    shift: int = 0
    # Whether a long text is first cut as Meta's wrapper cuts it.
    cuts_as_meta: bool = False

    @classmethod
    def of(cls, encoding: tiktoken.Encoding) -> "RankTable":
        """The table of a live encoding. This is the only use of tiktoken's private parts."""
        return cls(encoding._mergeable_ranks, encoding._pat_str, encoding._special_tokens)


def check_pattern(pattern: str) -> None:
    with explained("The pattern is not a regular expression", "Correct it, in single quotes."):
        tiktoken.Encoding("check", pat_str=pattern, mergeable_ranks={b"a": 0}, special_tokens={})


class RankEngine(PlainTextEngine):
    editable_as = "ranks"

    def __init__(self, table: RankTable) -> None:
        self.table = table
        named = {**table.reserved, **table.specials}
        self._specials = Specials(table.specials)
        ranks = table.ranks.values()
        ids = [*named.values(), *(end(ranks) + table.shift for end in (min, max) if ranks)]
        self._size = checked_size(min(ids, default=0), max(ids, default=None))
        self.facts = Facts(
            "tiktoken",
            "BPE",
            self._size,
            named,
            is_verbatim=True,
            bytes_as="alphabet",
            restarts_every=meta_cuts.LONGEST_PART if table.cuts_as_meta else None,
        )

    @cached_property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        # Built on first use: a command that only counts never needs it.
        return _vocabulary(self.table)

    def with_added(self, tokens: Sequence[AddedToken]) -> "RankEngine":
        """A copy with more tokens, all special: tiktoken has no other kind of added token."""
        specials = {**self.table.specials, **{token.content: token.id for token in tokens}}
        return RankEngine(replace(self.table, specials=specials))

    def with_meta_cuts(self) -> "RankEngine":
        return RankEngine(replace(self.table, cuts_as_meta=True))

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:
        # Built on first use, so that a table that tiktoken rejects can still be examined.
        if len(set(self.table.ranks.values())) < len(self.table.ranks):
            raise ExplorerError("Two tokens have one rank, which tiktoken refuses. Renumber one.")
        return tiktoken.Encoding(
            "ranks",
            pat_str=faster(self.table.pattern),
            mergeable_ranks=self.table.ranks,
            special_tokens=UNUSED_SPECIAL,
        )

    @cached_property
    def _lengths(self) -> Ints:
        """Each token's length in bytes. By rank, since a special may have taken a rank's id."""
        ranks = self.table.ranks
        lengths = np.zeros(self._size, np.int64)
        lengths[np.fromiter(ranks.values(), np.int64)] = np.fromiter(map(len, ranks), np.int64)
        return lengths

    @cached_property
    def _unspellable(self) -> bytes:
        """The bytes that no token holds."""
        missing = bytes(byte for byte in range(256) if bytes([byte]) not in self.table.ranks)
        return missing and bytes(set(missing).difference(*self.table.ranks))

    def _stretches(self, text: str, parse: bool | None) -> Iterator[tuple[str, int | None]]:
        for part in meta_cuts.parts_of(text) if self.table.cuts_as_meta else [text]:
            yield from self._specials.split(part, parse)

    def _plain_ids(self, text: str) -> Ints:
        return self._shifted(self._ranks(text, text.encode()))

    def _shifted(self, ranks: Ints) -> Ints:
        return ranks + self.table.shift if self.table.shift else ranks

    def _ranks(self, text: str, source: bytes) -> Ints:
        if self._unspellable and len(source.translate(None, self._unspellable)) < len(source):
            # Spares the user tiktoken's panic.
            raise _missing_byte(set(self._unspellable).intersection(source))
        try:
            return self._encoding.encode_to_numpy(text, disallowed_special=()).astype(np.int64)
        except BaseException as error:
            raise self._diagnosis(source) or error from None

    def _encode_plain(self, text: str) -> Tokenization:
        source = text.encode()
        ranks = self._ranks(text, source)
        lengths = self._lengths.take(ranks)
        spans = align.end_to_end(lengths)
        if not len(ranks) or spans.ends[-1] != len(source):
            spans = self._spans_around_skipped(text, source, ranks, lengths)
        codes = np.zeros(len(ranks), np.uint8)
        return align.tokenization(source, self._shifted(ranks), spans, codes, self.piece)

    def _diagnosis(self, source: bytes) -> ExplorerError | None:
        if absent := set(self.vocabulary.missing_bytes).intersection(source):
            return _missing_byte(absent)
        if any(len(run) > 900_000 for run in regex.findall(rb"\s{1000,}", source)):
            return ExplorerError("tiktoken cannot split a million spaces in a row. Shorten them.")
        return None

    def _spans_around_skipped(
        self, text: str, source: bytes, ranks: Ints, lengths: Ints
    ) -> align.Spans:
        """Spans for a text of which tiktoken skipped the parts that its pattern does not match."""
        matches = [match.span() for match in regex.finditer(self.table.pattern, text)]
        starts, ends = align.in_bytes(source, align.as_columns(matches))
        size = len(source) + 1
        depth = np.bincount(starts, minlength=size) - np.bincount(ends, minlength=size)
        is_kept = np.cumsum(depth) > 0
        if is_kept.sum() == lengths.sum():
            return align.over_kept(lengths, is_kept)
        # Python's regex and Rust's disagree about some character.
        spellings = self._encoding.decode_tokens_bytes(ranks.tolist())
        return align.by_search_alone(source, spellings)

    def priorities(self) -> dict[int, float]:
        table = self.table
        return {rank + table.shift: -rank for data, rank in table.ranks.items() if len(data) > 1}

    def _trace_plain(self, text: str) -> Trace:
        words = regex.finditer(self.table.pattern, text)
        return Trace(text, [self._trace_word(word.group()) for word in words])

    @cached_property
    def _merge_ranks(self) -> dict[bytes, int]:
        """Each merge's place in the order of learning: its rank, not counting single bytes."""
        ranks = self.table.ranks
        merged = sorted((data for data in ranks if len(data) > 1), key=ranks.__getitem__)
        return {data: place for place, data in enumerate(merged)}

    def _trace_word(self, word: str) -> Word:
        ranks, data = self.table.ranks, word.encode()

        def join(left: bytes, right: bytes) -> tuple[int, bytes] | None:
            rank = self._merge_ranks.get(left + right)
            return None if rank is None else (rank, left + right)

        symbols = [bytes([byte]) for byte in data]
        parts, merges = merge_by_rank(symbols, join, readable)
        if data in ranks and len(parts) > 1:
            return Word(word, "lookup", [ranks[data] + self.table.shift])
        ids = [ranks[part] + self.table.shift for part in parts]
        return Word(word, "merges", ids, list(map(readable, symbols)), merges)


def _missing_byte(absent: set[int]) -> ExplorerError:
    return ExplorerError(
        f"The rank table has no token for byte 0x{min(absent):02X}, which this text needs. "
        "Add all 256 single bytes to it."
    )


def _vocabulary(table: RankTable) -> Vocabulary:
    named = {**table.reserved, **table.specials}
    spellings = {rank + table.shift: data for data, rank in table.ranks.items()}
    shadowed = []
    if len(spellings) < len(table.ranks):
        shadowed = [
            Entry(rank + table.shift, readable(data), data, Kind.TEXT)
            for data, rank in table.ranks.items()
            if spellings[rank + table.shift] != data
        ]
    kinds = {}
    # Of two specials on one id, the one added last is the one it decodes to.
    for name, id_ in reversed([*named.items()]):
        if id_ in spellings:
            shadowed.append(Entry(id_, name, name.encode(), Kind.SPECIAL))
        else:
            spellings[id_], kinds[id_] = name.encode(), Kind.SPECIAL
    return Vocabulary(spellings, kinds, {}, shadowed)
