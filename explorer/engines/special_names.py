"""What looks like a special token, for texts and files that do not say which tokens are special.

Each pattern matches all that the one before it does.
"""

import re

# Written only as special tokens: <|im_end|>, </s>, <bos>, <end_of_turn>.
CERTAIN = re.compile(r"<[|｜][^<>\s]{1,60}?[|｜]>|</?s>|<[be]os>|<(?:start|end)_of_\w+>")
# Also plain text in some prompt formats: [INST], <mask>, <FILL_ME>.
LIKELY = re.compile(
    rf"{CERTAIN.pattern}|<(?:pad|unk|mask|fim[_-]\w+|[A-Z]+_[A-Z_]+)>"
    r"|\[(?:/?INST|CLS|SEP|MASK|PAD|UNK|BOS|EOS)\]"
)
# Any tag, for a place where only a special token can stand.
POSSIBLE = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]{2,30}\]")
UNKNOWN = ("<unk>", "[UNK]")


def looks_special(piece: str) -> bool:
    """Whether a whole token is named like a special one. <EOT> is; in a text it may be code."""
    return bool(LIKELY.fullmatch(piece) or re.fullmatch(r"<[A-Z_]{3,}>|<\|[^|]+\|>", piece))
