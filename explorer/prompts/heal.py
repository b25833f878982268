"""Token healing: remove a prompt's last tokens where a longer token could span its end."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import islice

from explorer.core.tokens import KINDS, Kind, Tokenization, readable
from explorer.core.wording import listed, plural, quoted, with_dots
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.engines.vocabulary import Vocabulary

# These spell no text of the prompt, so they are neither taken off nor offered.
NOT_TEXT = (Kind.SPECIAL, Kind.UNKNOWN)
MOST_EXAMPLES = 12


@dataclass(frozen=True)
class Healed:
    """The result of token healing.

    `x = np.ara` keeps the ids of `x = np`, has the tail `.ara`, and offers `.arange`.
    If no token could run past the end, every id is kept and the rest is empty.
    """

    ids: list[int]
    # As the tokens spell it, so with the space that some tokenizers put before a text.
    tail: bytes
    # Every token that starts with the tail, lowest id first.
    candidates: list[int]
    # The ids that spelled the tail, and the byte of the prompt where it starts.
    removed: list[int]
    start: int
    # The first candidates that are longer than the tail, as text.
    examples: list[str]

    def __repr__(self) -> str:
        if not self.tail:
            return f"<Healed: all {len(self.ids):,} ids kept>"
        offered = plural(len(self.candidates), "candidate")
        return f"<Healed: {len(self.ids):,} ids kept, tail {self.tail!r}, {offered}>"

    @property
    def summary(self) -> str:
        if not self.tail:
            return "No token could run past the end, so there is nothing to heal."
        return with_dots(
            f"Healing takes off {quoted(readable(self.tail))} "
            f"({plural(len(self.removed), 'token')}), and offers "
            f"{plural(len(self.candidates), 'token')} starting with it, such as "
            f"{listed([quoted(example) for example in self.examples[:4]])}."
        )


class PrefixIndex:
    """A vocabulary in byte order, where the tokens that start alike are neighbours."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        spellings, kinds = vocabulary.spellings, vocabulary.kinds
        usable = (id_ for id_ in spellings if kinds.get(id_) not in NOT_TEXT)
        self._ids = sorted(usable, key=spellings.__getitem__)
        self._spellings = [spellings[id_] for id_ in self._ids]
        self.longest = max(map(len, self._spellings), default=0)

    def starting_with(self, prefix: bytes) -> list[int]:
        low = bisect_left(self._spellings, prefix)
        high = bisect_left(self._spellings, prefix + b"\xff" * (self.longest + 1), low)
        return sorted(self._ids[low:high])


@cached_on_engine
def _index_of(tokenizer: Tokenizer) -> PrefixIndex:
    return PrefixIndex(tokenizer.required_vocabulary())


def heal(tokenizer: Tokenizer, prompt: str) -> Healed:
    return heal_tokens(tokenizer, tokenizer.tokenize(prompt))


def heal_tokens(tokenizer: Tokenizer, tokens: Tokenization) -> Healed:
    """Heals a prompt: backs up to the earliest token from which a longer one could pass its end."""
    vocabulary = tokenizer.required_vocabulary()
    index, spellings = _index_of(tokenizer), vocabulary.spellings
    kept, tail, candidates = len(tokens), b"", []
    spelled, position = b"", len(tokens.source)
    for at in reversed(range(len(tokens))):
        id_ = int(tokens.ids[at])
        after_gap = tokens.ends[at] < position
        if after_gap or KINDS[tokens.kind_codes[at]] in NOT_TEXT or id_ not in spellings:
            break
        spelled, position = spellings[id_] + spelled, int(tokens.starts[at])
        if len(spelled) >= index.longest:
            break
        found = index.starting_with(spelled)
        if tokenizer.facts.model == "WordPiece":
            # `ing` and `##ing` have the same bytes, but only one of them fits here.
            found = [n for n in found if vocabulary.piece(n).startswith(vocabulary.piece(id_))]
        if any(len(spellings[n]) > len(spelled) for n in found):
            kept, tail, candidates = at, spelled, found

    longer = (spellings[id_] for id_ in candidates if spellings[id_] != tail)
    return Healed(
        ids=tokens.ids[:kept].tolist(),
        tail=tail,
        candidates=candidates,
        removed=tokens.ids[kept:].tolist(),
        start=int(tokens.starts[kept]) if tail else len(tokens.source),
        examples=[readable(spelling) for spelling in islice(longer, MOST_EXAMPLES)],
    )
