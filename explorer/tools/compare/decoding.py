"""Finds tokens that two tokenizers decode as different text."""

import re
from collections.abc import Iterator

import numpy as np

from explorer.checks.probe_texts import shrink
from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, Severity
from explorer.core.invisible import quoted
from explorer.tools.compare.pair import Pair
from explorer.tools.compare.side import Encoding

DECODES_DIFFERENTLY = REGISTRY["search"].state(
    "decodes-differently",
    "error",
    "The same tokens are decoded as a different text.",
    "Give both the same decoder.",
    details="Only a warning if two libraries differ only in removing spaces beside punctuation.",
)
# llama.cpp and transformers take these spaces out when they decode for some models.
TIDIED_SPACES = re.compile(r" +(?=[.,?!']|n't)|(?<=') +")


class Decodings:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._examples: dict[Severity, str] = {}
        self._decoded_any = False

    def try_text(self, text: str, old: Encoding, new: Encoding | None) -> None:
        self._decoded_any |= old.decoded is not None
        alike = new and old.decoded == new.decoded and np.array_equal(old.ids, new.ids)
        if alike or "error" in self._examples:
            return
        severity = self._difference(old)
        if severity and severity not in self._examples:
            self._examples[severity] = shrink(
                text, lambda part: self._difference(self._pair.old.encode([part])[0]) == severity
            )

    def _difference(self, old: Encoding | None) -> Severity | None:
        first, second = self._pair.decodings(old)
        if first == second:
            return None
        one_library = self._pair.old.facts.library == self._pair.new.facts.library
        if one_library or first is None or second is None:
            return "error"
        return (
            "warning" if TIDIED_SPACES.sub("", first) == TIDIED_SPACES.sub("", second) else "error"
        )

    def findings(self) -> Iterator[Finding]:
        pair = self._pair
        if not (self._decoded_any or self._examples):
            raise ExplorerError(f"{pair.old.name} decoded none of the texts.")
        for severity, text in self._examples.items():
            decoded = pair.decodings(pair.old.encode([text])[0])
            old, new = ("an error" if one is None else quoted(one) for one in decoded)
            message = (
                f"The tokens of {quoted(text)} are decoded as {old} by {pair.old.name}, but as "
                f"{new} by {pair.new.name}."
            )
            fix = ""
            if severity == "warning":
                message += " One library removes spaces beside punctuation."
                fix = "Decode token by token, or with clean_up_tokenization_spaces=False."
            yield DECODES_DIFFERENTLY.finding(Fault(message, fix, severity, text))
