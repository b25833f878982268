"""What one column shows, for any kind of input."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.backends.tokenizer import SpecialsMode, Tokenizer
from explorer.tokens import Tokenization


class Sheet(NamedTuple):
    # None when there is nothing to draw, and the notes say why.
    result: Tokenization | None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def text_sheet(tokenizer: Tokenizer, text: str, specials: SpecialsMode, bos_eos: bool) -> Sheet:
    result = tokenizer.tokenize(text, specials, bos_eos)
    if result.unaligned_from is None:
        return Sheet(result)
    line = result.source.count(b"\n", 0, result.unaligned_from) + 1
    warning = f"From line {line}, decoding does not match the text, so boundaries are unknown."
    return Sheet(result, warnings=[warning])
