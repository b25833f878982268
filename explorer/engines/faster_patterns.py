"""Rewrites a split pattern into one that makes the same matches, and that tiktoken runs faster.

Its regex library backtracks through a pattern that has a lookahead or a possessive quantifier, one
choice at a time. A group of choices with neither goes to an automaton, which tries them at once.
"""

import re

# OpenAI's two patterns with possessive quantifiers, none of which ever has anything to give back.
WITHOUT_POSSESSIVES = {
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$": (
        r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+$"
    ),
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s+$|\s*[\r\n]"
    ),
}
# Most patterns end in these choices for whitespace, which hold their only lookahead.
ENDINGS = (r"|\s+(?!\S)|\s+", r"|\s+(?!\S)|\s")
# As in (?x), which holds to the end of the group that it is in.
INLINE_FLAG = re.compile(r"\(\?[a-zA-Z-]+\)")


def faster(pattern: str) -> str:
    r"""The pattern with its first choices grouped: `(?:a|b)|\s+(?!\S)|\s+`. Others stay as is."""
    for ending in ENDINGS:
        choices = pattern.removesuffix(ending)
        if choices != pattern and not (choices.endswith("\\") or INLINE_FLAG.search(choices)):
            return f"(?:{WITHOUT_POSSESSIVES.get(choices, choices)}){ending}"
    return pattern
