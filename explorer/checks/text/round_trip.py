"""The causes of lost text: why decoding does not give it back, and which stage drops it."""

import unicodedata

import numpy as np
import regex

from explorer.checks.tokenizer.special_tokens import PREPEND_ONCE
from explorer.core.findings import Severity
from explorer.core.tokens import BROKEN, CODE, SPACE_MARK, Kind, Tokenization
from explorer.engines.tokenizer import Tokenizer

KEEP = "Keep the original text, or use a byte-level tokenizer where every character matters."
FIX_DECODER = "Set the decoder that matches the model and the pre-tokenizer."


def round_trip_cause(
    tokenizer: Tokenizer, result: Tokenization, decoded: bytes, at: int
) -> tuple[Severity, str, str]:
    """A failed round trip's severity, cause and fix. `decoded` first differs at byte `at`."""
    facts, source = tokenizer.facts, result.source
    if facts.stored.get("decoder", True) is None and facts.model != "WordLevel":
        return "error", "The decoder is missing.", FIX_DECODER
    if decoded[at : at + 1] == b" " != source[at : at + 1]:
        for index in np.flatnonzero((result.ends == at) & (result.starts < at)).tolist():
            if result.kind_codes[index] in (CODE[Kind.SPECIAL], CODE[Kind.ADDED]):
                name = result.piece_of(int(result.ids[index]))
                cause = f"A space is inserted after {name}: the text after it starts a new word."
                return "warning", cause, PREPEND_ONCE
    if decoded == b" " + source:
        return "info", "By design, a space is put before the text.", "Strip it after decoding."
    if _decoder_is_wrong(tokenizer, result):
        return "error", "The decoder does not give the text that the tokens spell.", FIX_DECODER
    lowers = result.rewritten and source != source.lower() and tokenizer.tokenize("A").rewritten
    if facts.normalizes and lowers:
        return "info", "By design, the normalizer lower-cases it, and may strip accents.", KEEP
    # A mark that is composed with its letter lies in no token, but is not lost.
    if facts.normalizes and unicodedata.normalize("NFC", source.decode()) == decoded.decode():
        return "info", "By design, the normalizer changes its Unicode form.", KEEP
    if result.dropped_bytes or result.kind_counts[Kind.UNKNOWN]:
        return "warning", "Part of it was dropped or is unknown.", KEEP
    if _bare(source.decode()) == _bare(decoded.decode()):
        if facts.model == "WordPiece":
            return "info", "By design, spaces are not kept, and the decoder guesses them.", KEEP
        if facts.normalizes:
            return "info", "By design, the normalizer changes its spacing or Unicode form.", KEEP
        return "warning", "Its spacing, case or accents are changed.", KEEP
    if facts.normalizes:
        return "warning", "The normalizer replaces or removes some of its characters.", KEEP
    fix = "Look for two tokens on one id, and for a decoder that does not undo the encoder."
    return "error", "The ids stand for a different text.", fix


def _decoder_is_wrong(tokenizer: Tokenizer, result: Tokenization) -> bool:
    """Whether the decoded text is not what the tokens spell, which no normalizer can cause."""
    if tokenizer.vocabulary is None or "decoder" not in tokenizer.facts.stored:
        return False
    marked = [CODE[kind] for kind in (Kind.SPECIAL, Kind.ADDED, Kind.UNKNOWN)]
    ids = result.ids[~np.isin(result.kind_codes, marked)]
    spelled = b"".join(tokenizer.vocabulary.spell(ids)).decode(errors="replace")
    decoded = tokenizer.decode(ids.tolist())
    if BROKEN in spelled:  # Bytes were dropped, and decoders differ about what is left.
        spelled, decoded = spelled.replace(BROKEN, ""), decoded.replace(BROKEN, "")
    if tokenizer.facts.bytes_as:
        return spelled.lstrip(" ") != decoded.lstrip(" ")
    # Where tokens do not hold the spaces, it is for the decoder to put them in.
    return "".join(spelled.split()) != "".join(decoded.split())


def dropping_stage(tokenizer: Tokenizer, source: bytes, start: int, end: int) -> str:
    """The stage that drops bytes `start` to `end`, found by tracing with and without them."""
    before = source[max(start - 16, 0) : start].decode(errors="ignore")
    gap = source[start : min(end, start + 200)].decode(errors="ignore")
    after = source[end : end + 16].decode(errors="ignore")
    with_gap, without = tokenizer.trace(before + gap + after), tokenizer.trace(before + after)
    if with_gap is None or without is None:
        return "normalizer" if tokenizer.facts.normalizes else "model"

    def size(text: str) -> int:
        # A normalizer may put a space where it removes a character.
        return len("".join(text.replace(SPACE_MARK, " ").split()) if gap.strip() else text)

    if gap and size(with_gap.normalized) <= size(without.normalized):
        return "normalizer"
    words = (size("".join(word.text for word in trace.words)) for trace in (with_gap, without))
    return "split" if gap and next(words) <= next(words) else "model"


def _bare(text: str) -> str:
    """The text without case, accents, compatibility forms or whitespace."""
    return regex.sub(r"[\s\p{M}]+", "", unicodedata.normalize("NFKD", text).casefold())
