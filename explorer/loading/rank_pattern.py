"""Chooses the split pattern of a rank file, which states none, by the file's tokens.

No token crosses a boundary of the pattern that it was trained under. So ` 19` rules out cl100k's
pattern and o200k's, `.\\n` rules out GPT-2's, and `toString` rules out o200k's.
"""

from collections.abc import Collection

import regex

from explorer.loading import catalogue

# Where several fit, the first wins: a later one would have left tokens that rule it out. Llama 3's
# pattern needs no entry, as cl100k's gives the same ids wherever both fit.
CANDIDATES = ("gpt2", "cl100k", "o200k")
SAMPLE_TOKENS = 10_000
# The share of tokens that may have been added by hand, and so fit no pattern.
TOLERANCE = 0.001


def fitting_pattern(tokens: Collection[bytes]) -> str | None:
    """A value for a recipe's `pattern`, or None if no known pattern can give these tokens."""
    sample = list(tokens)[:: len(tokens) // SAMPLE_TOKENS + 1]
    texts = [token.decode() for token in sample if _is_text(token)]
    misfits = {name: _count_misfits(catalogue.pattern_for(name), texts) for name in CANDIDATES}
    best = min(CANDIDATES, key=misfits.__getitem__)
    if misfits[best] > TOLERANCE * len(texts):
        return None
    digits = [len(token) for token in tokens if token.isdigit()]
    # Nearly every pair of digits, and no three: it was trained on pairs, as nanochat's is.
    if best != "gpt2" and digits.count(2) >= 90 and max(digits) == 2:
        return catalogue.pattern_for(best).replace("{1,3}", "{1,2}")
    return best


def _is_text(token: bytes) -> bool:
    return token.decode(errors="replace").encode() == token


def _count_misfits(pattern: str, texts: list[str]) -> int:
    """How many of these tokens are no part of any word: neither its start, nor what follows it."""
    match = regex.compile(pattern).fullmatch
    return sum(
        not any(match(before + text, partial=True) for before in ("", "a", ".")) for text in texts
    )
