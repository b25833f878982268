"""Spans for a library that gives no offsets, found by searching the text for its tokens.

After a normalizer, both are folded so that case, accents and whitespace count for nothing:
`##ve` is in "NAÏVE".
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import regex

from explorer.core import align
from explorer.core.tokens import CODE, SPACE_MARK, Ints, Kind, Tokenization
from explorer.engines.engine import Facts
from explorer.engines.normalized_text import NormalizedText, Rewrites
from explorer.engines.vocabulary import Vocabulary

# How far to look for the next token, past what an unknown one stands for.
REACH = 512
DROPPED = ("Mn", "Cc", "Cf", "Zs", "Zl", "Zp")
CONTROL = regex.compile(r"(?!\s)[\p{Cc}\p{Cf}]")
WITHOUT_CONTROLS = Rewrites(lambda text: CONTROL.sub("", unicodedata.normalize("NFC", text)))
# SentencePiece's mark for a space comes back as a space, even where it was typed.
MARKS_AS_SPACES = Rewrites(lambda text: text.replace(SPACE_MARK, " "))


def located(facts: Facts, vocabulary: Vocabulary, text: str, ids: Ints) -> Tokenization:
    """A text's ids, with the spans at which their spellings are found in it."""
    source, spellings = text.encode(), vocabulary.spell(ids)
    spelled = b"".join(spellings)
    spans = align.by_spelling(source, spelled, vocabulary.lengths[ids])
    if spans is None and facts.model in ("WordPiece", "Unigram"):
        unknown = vocabulary.kind_codes[ids] == CODE[Kind.UNKNOWN]
        normal = NormalizedText(text, WITHOUT_CONTROLS, spelled, exact=False)
        data = normal.data
        hints = align.in_bytes(data, _offsets(data.decode(), spellings, unknown.tolist()))
        spans = normal.back(align.by_offsets(data, hints, spellings, vocabulary.heads[ids]))
    if spans is None:
        rewrites = None if facts.bytes_as == "alphabet" else MARKS_AS_SPACES
        normal = NormalizedText(text, rewrites, spelled, exact=True)
        spans = normal.back(align.by_search_alone(normal.data, spellings))
    tokens = vocabulary.tokenization(source, ids, spans, align.is_rewritten(source, spelled))
    vocabulary.mark_typed_unknowns(tokens)
    return tokens


@lru_cache(maxsize=50_000)
def folded(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).casefold().replace(SPACE_MARK, "")
    return "".join(c for c in plain if unicodedata.category(c) not in DROPPED)


def _offsets(text: str, spellings: Sequence[bytes], unknown: Sequence[bool]) -> align.Spans:
    """Each token's approximate span in characters, as hints for `align.by_offsets`."""
    parts = list(map(folded, text))
    plain = "".join(parts)
    owners = [index for index, part in enumerate(parts) for _ in part]
    spans: list[tuple[int, int]] = []
    # The tokens since the last that was found. They share what lies before the next.
    waiting: list[bool] = []
    position = 0

    def settle(end: int) -> None:
        here = owners[end] if end < len(plain) else len(text)
        gap = (owners[position], owners[end - 1] + 1) if end > position else (here, here)
        taker = waiting.index(True) if True in waiting else 0
        spans.extend(
            [(gap[0], gap[0])] * taker + [gap] + [(gap[1], gap[1])] * (len(waiting) - taker - 1)
        )
        waiting.clear()

    for spelling, is_unknown in zip(spellings, unknown, strict=True):
        wanted = folded(spelling.decode(errors="ignore"))
        start = position
        if not plain.startswith(wanted, position):
            start = -1 if is_unknown else plain.find(wanted, position, position + REACH)
        if start < 0 or not wanted:
            waiting.append(is_unknown)
            continue
        if waiting:
            settle(start)
        position = start + len(wanted)
        spans.append((owners[start], owners[position - 1] + 1))
    if waiting:
        settle(len(plain))
    return align.as_columns(spans)
