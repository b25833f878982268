"""Fill-in-the-middle prompts, from a tokenizer's own markers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind, Labelled, Tokenization, character_start, readable
from explorer.core.wording import listed, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.maker_formats import mistral_fim, spelled
from explorer.prompts.heal import heal
from explorer.prompts.prompt import Prompt, Settings, Span, Unsupported, role_codes

ROLES = ("prefix", "suffix", "middle")
SPELLINGS = (
    r"fim.?(prefix|begin)|^\[PREFIX\]$|<PRE>$",
    r"fim.?(suffix|hole)|^\[SUFFIX\]$|<SUF>$",
    r"fim.?(middle|end)|^\[MIDDLE\]$|<MID>$",
)
# Capitals are markers, and the rest is the text on that side of the cursor.
ORDERS = {
    "psm": "PREFIX prefix SUFFIX suffix MIDDLE",
    # Megatron-LM's SPM, where the model writes straight on from the prefix.
    "megatron": "PREFIX SUFFIX suffix MIDDLE prefix",
    "spm": "SUFFIX suffix PREFIX prefix MIDDLE",
}
MISTRAL_ORDER = "BOS SUFFIX suffix PREFIX prefix"
CODE_LLAMA = ("▁<PRE>", "▁<SUF>", "▁<MID>")
# What Mistral and Meta encode before a text, and then drop, so that it gets no word-start mark.
LEAD = "☺"


class FimMarkers(NamedTuple):
    """The three tokens of a prompt to fill in the middle."""

    prefix: str
    suffix: str
    middle: str


def has_token(tokenizer: Tokenizer, name: str) -> bool:
    if tokenizer.vocabulary:
        return tokenizer.vocabulary.id_of(name) is not None
    with suppress(ExplorerError):
        return name in tokenizer.tokenize(name, "parse").columns()["piece"]
    return False


def _candidates(tokenizer: Tokenizer) -> list[list[str]]:
    names = list(tokenizer.facts.specials)
    if vocabulary := tokenizer.vocabulary:
        names += [vocabulary.piece(n) for n, kind in vocabulary.kinds.items() if kind == Kind.ADDED]
        names += [name for name in CODE_LLAMA if has_token(tokenizer, name)]
    else:
        usual = (form.format(role) for role in ROLES for form in ("<|fim_{}|>", "<fim_{}>"))
        names += [name for name in usual if has_token(tokenizer, name)]
    return [[n for n in dict.fromkeys(names) if re.search(s, n, re.I)] for s in SPELLINGS]


def markers(tokenizer: Tokenizer) -> list[str | None]:
    """The tokenizer's first prefix, suffix and middle markers."""
    return [names[0] if names else None for names in _candidates(tokenizer)]


def marker_sets(tokenizer: Tokenizer) -> list[FimMarkers]:
    """The sets of markers that are written alike, such as `<fim_prefix>` and `<fim_suffix>`."""

    def matching(prefix: str, names: list[str]) -> str:
        frame = re.sub("[A-Za-z]", "", prefix)
        return next((name for name in names if re.sub("[A-Za-z]", "", name) == frame), names[0])

    prefixes, suffixes, middles = _candidates(tokenizer)
    if not (suffixes and middles):
        return []
    return [
        FimMarkers(name, matching(name, suffixes), matching(name, middles)) for name in prefixes
    ]


def fim_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    sets = marker_sets(tokenizer)
    if not sets:
        raise Unsupported(
            "There are no fill-in-the-middle tokens. Try cl100k_base or demo-fim-bpe."
        )
    chosen = next((some for some in sets if some.prefix == settings.markers), sets[0])
    whole = tokenizer.tokenize(text)
    cursor = character_start(whole.source, settings.cursor)
    before, after = whole.source[:cursor].decode(), whole.source[cursor:].decode()
    parts = {"prefix": before, "suffix": after, "BOS": tokenizer.facts.roles.get("bos", "")}
    parts |= {role.upper(): name for role, name in zip(ROLES, chosen, strict=True)}

    order, notes = ORDERS[settings.order], []
    if chosen.prefix == "[PREFIX]":
        order = MISTRAL_ORDER
        notes.append("Mistral's format has its own order and BOS.")
    elif chosen.prefix == CODE_LLAMA[0]:
        order, parts["prefix"] = f"BOS {order}", f" {before}" if before else ""
        notes.append("Code Llama's format has BOS, and a space before the prefix.")
    if "BOS" not in order:
        prompt = "".join(parts[name] for name in order.split())
        tokens = tokenizer.tokenize(prompt, "parse", settings.bos_eos)
    elif tokenizer.facts.maker == "mistral":
        tokens = _by_mistral(tokenizer, before, after)
    else:
        tokens = _part_by_part(tokenizer, order, parts)
    spans = list(_spans(order, parts))
    if tokenizer.vocabulary and (healed := heal(tokenizer, before)).tail:
        notes.append(healed.summary)
    labelled = Labelled.of(tokens, role_codes(tokens, spans), None)
    warnings = [*_typed_control_warnings(tokens, spans), *_cursor_warnings(whole, cursor)]
    return Prompt(labelled, notes, warnings, spans)


def _by_mistral(tokenizer: Tokenizer, before: str, after: str) -> Tokenization:
    ids = mistral_fim(tokenizer, before, after)
    tokens = spelled(tokenizer, ids)
    first = ids.index(tokenizer.facts.specials["[PREFIX]"]) + 1
    # SentencePiece gives the prefix a word-start mark, as it does any text.
    has_mark = first < len(ids) and tokens.source[tokens.starts[first] :] != before.encode()
    return spelled(tokenizer, ids, unspaced=first) if has_mark else tokens


def _part_by_part(tokenizer: Tokenizer, order: str, parts: dict[str, str]) -> Tokenization:
    """Encodes each part alone. In one text, SentencePiece would add a space after each marker."""
    pieces = []
    for name in filter(parts.get, order.split()):
        # Mistral encodes the prefix as any text.
        lead = "" if name == "prefix" and order == MISTRAL_ORDER else LEAD
        if name.isupper():
            marker = parts[name]
            pieces.append(tokenizer.engine.markers([_id_of(tokenizer, marker)], marker.encode()))
            continue
        tokens, skipped = tokenizer.tokenize(lead + parts[name], "text"), len(lead.encode())
        kept = tokens.ends > skipped if lead else slice(None)
        pieces.append(tokens.part(kept, skipped, len(tokens.source)))
    return Tokenization.joined(pieces)


def _id_of(tokenizer: Tokenizer, marker: str) -> int:
    found = tokenizer.vocabulary.id_of(marker) if tokenizer.vocabulary else None
    return tokenizer.facts.specials[marker] if found is None else found


def _spans(order: str, parts: dict[str, str]) -> Iterator[Span]:
    start = 0
    for name in order.split():
        end = start + len(parts[name].encode())
        if name in ROLES:
            yield Span(start, end, name)
        start = end


def _typed_control_warnings(tokens: Tokenization, spans: list[Span]) -> Iterator[str]:
    """Warns of special tokens inside the code, which the model cannot tell from the markers."""
    typed = (
        quoted(tokens.piece_of(int(tokens.ids[at])))
        for at in tokens.of_kind(Kind.SPECIAL)
        if any(start <= tokens.starts[at] < tokens.ends[at] <= end for start, end, _ in spans)
    )
    if names := list(dict.fromkeys(typed)):
        yield (
            f"The code holds {listed(names)}, which the model reads as a control token and not "
            "as text. Remove it, or encode the code with special tokens as plain text."
        )


def _cursor_warnings(whole: Tokenization, cursor: int) -> Iterator[str]:
    cut = (whole.starts < cursor) & (cursor < whole.ends)
    for start, end in zip(whole.starts[cut], whole.ends[cut], strict=True):
        yield (
            f"The cursor splits {quoted(readable(whole.source[start:end]))}, which would be one "
            "token. Models complete badly from inside a token: move the cursor to its start."
        )
