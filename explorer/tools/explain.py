"""How a text became its tokens, step by step: for a short text, or for one token of a long one.

In a long text, only what is near the token is replayed. A cut can change the word at the cut, so a
word is shown only if it lies clear of the cuts and gives the tokens that the whole text has there.
"""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import Tokenization, character_start
from explorer.core.wording import plural, quoted
from explorer.engines.steps import Word
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.runtime import policy

NOTEBOOK_LINES = 30
UNKNOWABLE = "The steps happen inside {}, where the explorer cannot see them."
UNFAITHFUL = "Replaying the steps does not give the library's ids here, so they are not shown."

# Bytes on each side of a token: first what is quick, then what should be enough.
NEAREST, FARTHEST = 100, 1000
# Of a word with more symbols or tokens than this, only the token's own part is shown.
LONG_WORD = 48
NEIGHBOURS = 4
LONGEST_SHOWN = 120


@dataclass(frozen=True, repr=False)
class Explanation:
    """The stages: normalizer, pre-tokenizer and model (`words`), and post-processor."""

    text: str
    normalized: str | None
    words: list[Word]
    # What the post-processor would put before and after, as pieces. They are not in `ids`.
    before: list[str]
    after: list[str]
    # What replaying the steps gives. Where there are no steps, the tokenizer's own ids.
    ids: list[int]
    # Why there are no steps, if there are none.
    unknowable: str | None = None

    def lines(self) -> Iterator[str]:
        """The steps as plain text, a line for each."""
        if self.unknowable:
            yield self.unknowable
        else:
            changed = self.normalized != self.text
            yield f"normalizer: {quoted(self.normalized or '', 200) if changed else 'no change'}"
            yield f"pre-tokenizer: {'│'.join(word.text for word in self.words)}"
        for word in self.words:
            yield from _word_lines(word)
        wrapped = " ".join([*self.before, "…", *self.after])
        effect = "adds nothing" if wrapped == "…" else f"{wrapped}, with BOS and EOS on"
        yield f"post-processor: {effect}"
        yield f"ids: {' '.join(map(str, self.ids))}"

    def __repr__(self) -> str:
        counts = f"{plural(len(self.words), 'word')}, {plural(len(self.ids), 'id')}"
        return f"<Explanation of {quoted(self.text)}: {counts}>"

    def _repr_html_(self) -> str:
        lines = list(self.lines())
        if len(lines) > NOTEBOOK_LINES:
            left_out = f"… {len(lines) - NOTEBOOK_LINES:,} more: see lines()"
            lines[NOTEBOOK_LINES - 2 : -2] = [left_out]
        text = "\n".join(line if len(line) <= 200 else line[:200] + "…" for line in lines)
        return f"<pre>{html.escape(text)}</pre>"


def _word_lines(word: Word) -> Iterator[str]:
    yield f"model: {quoted(word.text)} gives {' '.join(map(str, word.ids))}"
    if word.method in ("added", "lookup"):
        yield "  matched whole"
    for old, new in word.fallbacks.items():
        yield f"  {quoted(old)} falls back to {' '.join(new)}"
    unit = "sweep" if word.method == "sweeps" else "rank"
    for merge in word.merges:
        yield f"  {unit} {merge.rank}: {quoted(merge.piece)}"
    for match in word.matches:
        yield f"  longest match: {match.piece or 'none'}, after {len(match.tried)} longer tries"
    for split in word.splits:
        yield f"  score {split.score:.2f}: {'│'.join(split.pieces)}"


def explain(tokenizer: Tokenizer, text: str, specials: SpecialsMode = None) -> Explanation:
    result, limit = tokenizer.tokenize(text, specials), policy.current().explain_bytes
    policy.require_size("The text to explain", len(result.source), limit, "Give a line or two.")
    ids = result.ids.tolist()
    before, after = ([tokenizer.engine.piece(n) for n in part] for part in tokenizer.wrapping())
    trace = tokenizer.trace(text, specials)
    if trace is None:
        why = UNKNOWABLE.format(tokenizer.facts.library)
        return Explanation(text, None, [], before, after, ids, why)
    replayed = [id_ for word in trace.words for id_ in word.ids]
    if replayed != ids:
        return Explanation(text, trace.normalized, [], before, after, ids, UNFAITHFUL)
    return Explanation(text, trace.normalized, trace.words, before, after, replayed)


class Excerpt(NamedTuple):
    """Some of a text's tokens, of which number `token` is the one to explain."""

    tokens: Tokenization
    token: int
    # Where it starts in the whole text, and whether that goes on after it.
    offset: int = 0
    goes_on: bool = False

    def within(self, reach: int) -> "Excerpt":
        """The tokens within `reach` bytes. A cut between tokens is least likely to change any."""
        tokens, source = self.tokens, self.tokens.source
        low = int(tokens.starts[self.token]) - reach
        high = int(tokens.ends[self.token]) + reach
        first = int(tokens.starts.searchsorted(low))
        last = int(tokens.ends.searchsorted(high, "right"))
        low = character_start(source, int(tokens.starts[first])) if first else max(low, 0)
        high = int(tokens.ends[last - 1]) if last < len(tokens) else high
        low, high = character_start(source, low), character_start(source, high)
        goes_on = self.goes_on or high < len(source)
        part = tokens.part(slice(first, last), low, high)
        return Excerpt(part, self.token - first, self.offset + low, goes_on)

    def up_to_token(self) -> Tokenization:
        return self.tokens.part(slice(self.token + 1), 0, int(self.tokens.ends[self.token]))


class TokenSteps(NamedTuple):
    """What each stage of the tokenizer did to make one token."""

    # What the normalizer made of the text near the token. None if it changed nothing.
    normalized: str | None
    # The token's word among its neighbours.
    words: list[str]
    word_index: int
    # The model's steps: for all of the word, or only for the token's part of it.
    word: Word
    is_part: bool
    # The tokens that come of it, of which this one is number `place`.
    pieces: list[str]
    place: int
    falls_back: bool
    # What the post-processor puts around a text.
    before: list[str]
    after: list[str]


def steps_of_token(tokenizer: Tokenizer, excerpt: Excerpt, specials: SpecialsMode) -> TokenSteps:
    for reach in (NEAREST, FARTHEST):
        replay = _Replay(tokenizer, excerpt.within(reach), specials)
        if steps := replay.steps():
            return steps
    raise ExplorerError("This token depends on distant text, so its steps cannot be shown.")


def steps_in_chat(tokenizer: Tokenizer, excerpt: Excerpt, specials: SpecialsMode) -> TokenSteps:
    """The steps of a token in a chat or a training record, which transformers' pipeline made."""
    return steps_of_token(as_in_transformers(tokenizer), excerpt, specials)


class _Replay:
    """An excerpt, tokenized again on its own with every step recorded."""

    def __init__(self, tokenizer: Tokenizer, excerpt: Excerpt, specials: SpecialsMode) -> None:
        self.tokenizer, self.excerpt, self.specials = tokenizer, excerpt, specials
        text = excerpt.tokens.source.decode(errors="ignore")
        self.explanation = explain(tokenizer, text, specials)
        if self.explanation.unknowable:
            raise ExplorerError(self.explanation.unknowable)
        self.words = self.explanation.words
        self.replayed = _spans(tokenizer.tokenize(text, specials))
        self.true = _spans(excerpt.tokens)
        # For each word, the indexes of its tokens in `replayed`.
        bounds = accumulate((len(word.ids) for word in self.words), initial=0)
        self.ranges = [range(start, end) for start, end in pairwise(bounds)]

    def is_true(self, at: int) -> bool:
        """Whether the whole text has the same tokens for word number `at`."""
        cut_before = at == 0 and self.excerpt.offset > 0
        cut_after = at == len(self.words) - 1 and self.excerpt.goes_on
        same = all(self.replayed[index] in self.true for index in self.ranges[at])
        return same and not cut_before and not cut_after

    def steps(self) -> TokenSteps | None:
        wanted = self.true[self.excerpt.token]
        if wanted not in self.replayed:
            return None
        index = self.replayed.index(wanted)
        at = next(at for at, indexes in enumerate(self.ranges) if index in indexes)
        word, place = self.words[at], index - self.ranges[at].start
        is_part = word.method == "sweeps" or max(len(word.symbols), len(word.ids)) > LONG_WORD
        steps, place_in_steps = _narrowed(word, place) if is_part else (word, place)
        if self.is_true(at) and word.method != "sweeps" and len(word.ids) <= LONG_WORD:
            left = list(takewhile(self.is_true, reversed(range(at)[-NEIGHBOURS:])))
            right = list(takewhile(self.is_true, range(at + 1, len(self.words))[:NEIGHBOURS]))
            shown = [*reversed(left), at, *right]
            near = range(self.ranges[shown[0]].start, self.ranges[shown[-1]].stop)
            words, word_index = [_shortened(self.words[n].text) for n in shown], len(left)
        elif is_part:
            near = range(max(index - NEIGHBOURS, 0), index + NEIGHBOURS + 1)
            words, word_index = [self._middle_of(at, index)], 0
            word, place = steps, place_in_steps
        else:
            return None
        return TokenSteps(
            normalized=self._normalized(near),
            words=words,
            word_index=word_index,
            word=steps,
            is_part=is_part,
            pieces=list(map(self.tokenizer.engine.piece, word.ids)),
            place=place,
            falls_back=self.tokenizer.facts.bytes_as == "fallback",
            before=self.explanation.before,
            after=self.explanation.after,
        )

    def _middle_of(self, at: int, index: int) -> str:
        """Of a long word, the tokens around this one."""
        whole = self.ranges[at]
        low, high = max(index - NEIGHBOURS, whole.start), min(index + NEIGHBOURS + 1, whole.stop)
        pieces = (self.tokenizer.engine.piece(id_) for id_, _, _ in self.replayed[low:high])
        before, after = "…" if low > whole.start else "", "…" if high < whole.stop else ""
        return before + "".join(pieces) + after

    def _normalized(self, near: range) -> str | None:
        """The normalized text of the tokens `near`, in context, as a cut could add a prefix."""
        source, spans = self.excerpt.tokens.source, self.replayed[near.start : near.stop]
        start, end = character_start(source, spans[0][1]), character_start(source, spans[-1][2])
        before, both = (self._explain(source[:stop]).normalized or "" for stop in (start, end))
        normalized = both[common_prefix_length(before, both) :]
        return None if normalized == source[start:end].decode(errors="ignore") else normalized

    def _explain(self, source: bytes) -> Explanation:
        return explain(self.tokenizer, source.decode(errors="ignore"), self.specials)


def _spans(tokens: Tokenization) -> list[tuple[int, int, int]]:
    return list(zip(tokens.ids.tolist(), tokens.starts.tolist(), tokens.ends.tolist(), strict=True))


def _shortened(word: str) -> str:
    return word if len(word) <= LONGEST_SHOWN else word[:LONGEST_SHOWN] + "…"


def _narrowed(word: Word, place: int) -> tuple[Word, int]:
    """The word narrowed to the steps of one token. No merge crosses a token's edge."""
    joined = {merge.middle for merge in word.merges}
    edges = [edge for edge in range(len(word.symbols) + 1) if edge not in joined]
    # SentencePiece spells a symbol in bytes after merging, so that part is several tokens.
    sizes = [len(word.fallbacks.get(word.symbols[low], "1")) for low in edges[:-1]]
    if sum(sizes) != len(word.ids):
        own = slice(place, place + 1)
        return Word(word.text, word.method, word.ids[own], matches=word.matches[own]), 0
    firsts = list(accumulate(sizes, initial=0))
    part = max(part for part, first in enumerate(firsts) if first <= place)
    low, high = edges[part], edges[part + 1]
    merges = [
        merge._replace(start=merge.start - low, middle=merge.middle - low, end=merge.end - low)
        for merge in word.merges
        if low <= merge.start < high
    ]
    symbols = word.symbols[low:high]
    fallbacks = {old: new for old, new in word.fallbacks.items() if {old, *new} & set(symbols)}
    ids = word.ids[firsts[part] : firsts[part + 1]]
    narrowed = replace(word, ids=ids, symbols=symbols, merges=merges, fallbacks=fallbacks)
    return narrowed, place - firsts[part]
