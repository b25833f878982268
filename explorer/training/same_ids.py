"""Checks that a tokenizer's `tokenizer.json` form gives the ids that it does itself."""

from collections.abc import Callable
from itertools import zip_longest

from explorer import progress
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.invisible import quoted

# Where two libraries' patterns and habits tend to part.
EDGES = (
    "",
    " ",
    " leading and trailing  ",
    "x = 1234567 + a12345 - 0.00001",
    "if a:  \r\n\t\tb\n\n\n" + " " * 37 + "c \n ",
    "IT'S it's they'LL camelCaseHTTP snake_case",
    "é e\u0301 ½ ² ſ İ ﬁ 你好 🙂👍🏽 \u00a0\u2028\x0b\x85 \ufeff \x00",
)


def require_same_ids(tokenizer: Tokenizer, encode: Callable[[str], list[int]]) -> None:
    for text in _probes(tokenizer):
        try:
            own = tokenizer.tokenize(text)
        except ExplorerError as error:
            raise ExplorerError(
                f"{tokenizer.name} fails on a text that checks it. {error}"
            ) from None
        pairs = enumerate(zip_longest(own.ids.tolist(), encode(text)))
        at = next((at for at, (ours, theirs) in pairs if ours != theirs), None)
        if at is not None:
            near = own.source[own.starts[at] :] if at < len(own) else own.source
            raise ExplorerError(
                f"{tokenizer.name} cannot be carried over. As a tokenizer.json it gives other ids "
                f"at {quoted(near.decode(errors='replace'))}: its pattern, normalizer or added "
                "tokens mean something else there. Simplify them."
            )


def _probes(tokenizer: Tokenizer) -> list[str]:
    """Real code and prose, the hard cases, and tokens from all over the vocabulary, typed."""
    probes = [*Reader().texts(files.samples(), progress.report), *EDGES]
    assert tokenizer.vocabulary
    spellings, kinds = tokenizer.vocabulary.spellings, tokenizer.vocabulary.kinds
    ordinary = list(spellings)[:: len(spellings) // 10_000 + 1]
    for ids in (kinds, ordinary):
        texts = [spellings[id_].decode(errors="ignore") for id_ in ids]
        probes += ["".join(texts), "a " + " b\n".join(texts)]
    return probes
