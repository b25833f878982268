"""Fill-in-the-middle prompts, from a tokenizer's own markers."""

import re
from contextlib import suppress

from explorer.drawing.invisible import quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.prompt import Prompt, Unsupported
from explorer.inputs.settings import Settings
from explorer.tokens import Kind, character_start, readable

ROLES = ("prefix", "suffix", "middle")
SPELLINGS = (
    r"fim.?(prefix|begin)|^\[PREFIX\]$|<PRE>$",
    r"fim.?(suffix|hole)|^\[SUFFIX\]$|<SUF>$",
    r"fim.?(middle|end)|^\[MIDDLE\]$|<MID>$",
)


def has_token(tokenizer: Tokenizer, name: str) -> bool:
    if tokenizer.vocabulary:
        return tokenizer.vocabulary.id_of(name) is not None
    with suppress(ExplorerError):
        return name in tokenizer.tokenize(name, "parse").columns()["piece"]
    return False


def markers(tokenizer: Tokenizer) -> list[str | None]:
    """Its prefix, suffix and middle markers."""
    names = list(tokenizer.facts.specials)
    if vocabulary := tokenizer.vocabulary:
        names += [vocabulary.piece(n) for n, kind in vocabulary.kinds.items() if kind == Kind.ADDED]
    else:
        usual = (form.format(role) for role in ROLES for form in ("<|fim_{}|>", "<fim_{}>"))
        names += [name for name in usual if has_token(tokenizer, name)]
    return [next((n for n in names if re.search(s, n, re.I)), None) for s in SPELLINGS]


def fim_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    prefix, suffix, middle = markers(tokenizer)
    if not (prefix and suffix and middle):
        raise Unsupported("It has no fill-in-the-middle tokens. Try cl100k_base or demo-fim-bpe.")
    whole = tokenizer.tokenize(text)
    cursor = character_start(whole.source, settings.cursor)
    parts = [prefix + whole.source[:cursor].decode(), suffix + whole.source[cursor:].decode()]
    prompt = "".join(parts if settings.order == "psm" else parts[::-1]) + middle
    cut = (whole.starts < cursor) & (cursor < whole.ends)
    warnings = [
        f"The cursor splits {quoted(readable(whole.source[start:end]))}, which would be one token. "
        "Models complete badly from inside a token: move the cursor to its start."
        for start, end in zip(whole.starts[cut], whole.ends[cut], strict=True)
    ]
    return Prompt(tokenizer.tokenize(prompt, "parse", settings.bos_eos), warnings=warnings)
