"""Checks of a tokenizer's vocabulary and settings."""

import random
import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from explorer.checks.probe_texts import ids_or_none, token_texts
from explorer.checks.registry import REGISTRY, Fault, skipping_refusal
from explorer.checks.tokenizer.special_tokens import most_tried
from explorer.core.findings import ExploreSettings, NotApplicable, NotChecked, Severity
from explorer.core.tokens import NEVER_IN_UTF8, Kind, readable
from explorer.core.wording import listed, plural, quoted
from explorer.engines.tokenizer import Tokenizer

CHECKS = REGISTRY["vocabulary"]
# Control characters, and the first bytes of private or unassigned planes.
RARE_BYTES = {*range(0x20), 0x7F, 0xF1, 0xF2, 0xF3, 0xF4} - set(b"\t\n\r")
# What a token is tried between. No single context lets every token come out.
CONTEXTS = [("\n", "\n"), ("\0", "\0"), ("1", "1"), ("q", "q"), (" ", "z "), ("z", " z")]
CONTEXTS += [("z", "\nz"), ("§", "§")]


@CHECKS.add("error", "Give one of them an unused id.", passes="Every id belongs to one token.")
def id_collision(tokenizer: Tokenizer) -> Iterator[Fault]:
    """Two tokens have one id. Only a warning if one is a reserved placeholder."""
    if vocabulary := tokenizer.vocabulary:
        clashes = [(one.id, one.piece, vocabulary.piece(one.id)) for one in vocabulary.shadowed]
    else:
        specials = tokenizer.facts.specials
        names = {id_: name for name, id_ in specials.items()}
        clashes = [(id_, name, names[id_]) for name, id_ in specials.items() if names[id_] != name]
    if clashes:
        placeholders = all("reserved" in a + b for _, a, b in clashes)
        yield Fault(
            f"{listed([f'{a} and {b} share id {id_}' for id_, a, b in clashes], 3)}. "
            "A model cannot tell them apart, and decoding gives only one of them.",
            f"Give one of them an unused id, such as {tokenizer.vocab_size or 'the next one up'}.",
            example=f"{clashes[0][1]} {clashes[0][2]}",
            severity="warning" if placeholders else "error",
            opens=ExploreSettings(specials="parse", show_ids=True),
        )
    tokenizer.required_vocabulary(NotChecked)  # A special token may have an ordinary token's id.


@CHECKS.add(
    "warning",
    "Fill the hole with a reserved special token, or mask these ids when sampling.",
    passes="Every id below the vocabulary size has a token.",
)
def id_gap(tokenizer: Tokenizer) -> Iterator[Fault]:
    """An id below the vocabulary size has no token. Only `info` outside the ordinary tokens."""
    vocabulary = tokenizer.required_vocabulary(NotChecked)
    used = np.zeros(max(tokenizer.vocab_size or 0, vocabulary.size), bool)
    used[list(vocabulary.spellings)] = True
    holes = np.flatnonzero(~used)
    if not len(holes):
        return
    runs = np.split(holes, np.flatnonzero(np.diff(holes) > 1) + 1)
    names = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    ordinary = list(vocabulary.ordinary()) or [0]
    among = ((holes > min(ordinary)) & (holes < max(ordinary))).any()
    why = "They lie among ordinary tokens." if among else "Ids are often reserved by design."
    # The tokens on both sides of a hole show it, by their ids.
    beside = [id_ for run in runs[:20] for id_ in (int(run[0]) - 1, int(run[-1]) + 1)]
    texts = {id_: readable(vocabulary.spellings.get(id_, b"")) for id_ in beside}
    typed = [s for id_, s in texts.items() if id_ in (ids_or_none(tokenizer, s, "parse") or ())]
    yield Fault(
        f"The ids have a hole: there is no token for {listed(names)}. {why} "
        "A model can still generate one, and it cannot be decoded.",
        example="\n".join(typed[:2]),
        severity="warning" if among else "info",
        opens=ExploreSettings(specials="parse", show_ids=True),
    )


def _missing_severity(missing: bytes) -> Severity:
    possible = set(missing) - NEVER_IN_UTF8
    return "error" if possible - RARE_BYTES else "warning" if possible else "info"


def _character_with(missing: bytes) -> str:
    """A character that has one of these bytes, a readable one if possible."""
    points = [*range(0x7A, 0x20, -1), *range(0xA1, 0x800), *range(1, 0x21), 0, 0x7F]
    points += [*range(0x800, 0xD800, 0x800), *range(0xE000, 0x110000, 0x1000)]
    return next((chr(n) for n in points if set(chr(n).encode()) & set(missing)), "")


@CHECKS.add(
    "error",
    "Put every byte in the vocabulary. With tokenizers, train with "
    "initial_alphabet=ByteLevel.alphabet().",
    passes="All 256 single bytes have a token.",
)
def missing_bytes(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A byte-based vocabulary lacks single bytes. Only a warning if just rare text needs them."""
    missing = tokenizer.required_vocabulary(NotChecked).missing_bytes
    if not tokenizer.facts.bytes_as:
        raise NotApplicable("This tokenizer works on characters, not on bytes.")
    if missing:
        severity, character = _missing_severity(missing), _character_with(missing)
        effect = ", so text that needs one becomes the unknown token."
        if severity == "info":
            effect = ". None occurs in UTF-8, so no text is harmed."
        elif tokenizer.facts.unknown_id is None:
            effect = " and there is no unknown token, so text that needs one is dropped or refused."
        names = listed([f"0x{byte:02X}" for byte in missing])
        yield Fault(
            f"{len(missing)} of 256 single bytes are missing ({names}){effect}",
            example=character and f"a{character}b",
            severity=severity,
        )


@CHECKS.add(
    "error",
    "Cover every byte, or add an unknown token and name it as the model's unk_token.",
    passes="A character outside the vocabulary is never dropped silently.",
)
def missing_unk(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A character is dropped or refused because there is no unknown token."""
    facts, vocabulary = tokenizer.facts, tokenizer.vocabulary
    if facts.unknown_id is not None:
        return
    missing = vocabulary.missing_bytes if vocabulary and facts.bytes_as else b""
    rare = _character_with(missing) or "ᚠ"
    effect = "makes encoding fail"
    with skipping_refusal():
        result = tokenizer.tokenize(rare)
        if len(result) and not result.dropped_bytes:
            return
        effect = "is dropped without a trace"
    yield Fault(
        f"There is no unknown token in the vocabulary, so {quoted(rare)} {effect}.",
        example=f"a{rare}b",
        severity=_missing_severity(missing) if missing else "error",
    )


def _stored(
    tokenizer: Tokenizer, setting: Literal["decoder", "truncation", "padding", "dropout"]
) -> Any:
    if setting not in tokenizer.facts.stored:
        raise NotApplicable(f"Only a tokenizer.json stores its {setting}.")
    return tokenizer.facts.stored[setting]


@CHECKS.add(
    "error",
    "Set the decoder that matches the pre-tokenizer, such as decoders.ByteLevel().",
    passes="There is a decoder to turn pieces back into text.",
)
def missing_decoder(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A `tokenizer.json` has no decoder."""
    if _stored(tokenizer, "decoder") is None:
        text = "unbelievably tasty"
        decoded = tokenizer.decode(tokenizer.tokenize(text).ids)
        if decoded != text and tokenizer.facts.model != "WordLevel":
            yield Fault(
                "The decoder is missing. The ids are right, but decoding is wrong: pieces are "
                f"joined with spaces, so {quoted(text)} comes back as {quoted(decoded)}.",
                example=text,
                versus=(text, decoded),
            )


@CHECKS.add(
    "warning",
    "Add the missing merge (or set ignore_merges), or retrain with the present pattern.",
    passes="Every token of whole characters comes out of some text.",
)
def unreachable_token(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A BPE token of whole characters comes out neither alone nor in any of eight contexts."""
    vocabulary = tokenizer.required_vocabulary(NotChecked)
    if tokenizer.facts.is_users_class and not tokenizer.engine.merge_order:
        raise NotChecked("It shows no merges or ranks.")
    if "BPE" not in (tokenizer.facts.model or "BPE"):
        raise NotApplicable("This applies to BPE, where merges must lead to each token.")
    unseen, _ = token_texts(vocabulary)
    total = len(unseen)

    def mark_seen(text: str) -> None:
        for id_ in np.unique(tokenizer.ids_of([text])[0]).tolist():
            unseen.pop(id_, None)

    for before, after in CONTEXTS:
        texts = [before + text + after for text in unseen.values()]
        # A class may take the square of a text's length.
        step = 20 if tokenizer.facts.is_users_class else total + 1
        for at in range(0, len(texts), step):
            with skipping_refusal():  # The vocabulary may lack the context itself.
                mark_seen("".join(texts[at : at + step]))
    for text in list(unseen.values())[: most_tried(tokenizer)]:
        with skipping_refusal():
            mark_seen(text)
    if unseen:
        # Stock vocabularies hold leftovers of web spam, so plain examples are preferred.
        examples = [item for item in unseen.items() if item[1].isascii()] or list(unseen.items())
        shown = [f"id {id_} {quoted(text)}" for id_, text in examples[:3]]
        yield Fault(
            f"{plural(len(unseen), 'token')} came out of no text that was tried, alone or between "
            f"other characters, such as {', '.join(shown)}. Either no merge builds such a "
            "token, or the split pattern cuts it. It takes up an id that training never sees.",
            example=examples[0][1],
            severity="warning" if len(unseen) > total / 200 else "info",
        )


@CHECKS.add(
    "warning",
    "Call no_truncation() before saving, or after loading.",
    passes="The file does not truncate texts.",
)
def stored_truncation(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The file truncates every text."""
    if setting := _stored(tokenizer, "truncation"):
        does = f"truncates every text to {setting.get('max_length')} tokens"
        example = " ".join(["one"] * (min(setting.get("max_length") or 0, 2**17) + 3))
        yield _stored_fault(does, "loses the rest silently", example)


@CHECKS.add(
    "warning",
    "Call no_padding() before saving, or after loading.",
    passes="The file does not pad texts.",
)
def stored_padding(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The file pads every text."""
    if setting := _stored(tokenizer, "padding"):
        strategy = setting.get("strategy")
        fixed = isinstance(strategy, dict) and f"{strategy.get('Fixed')} tokens"
        does = f"pads every text to {fixed or 'the longest in its batch'}"
        yield _stored_fault(does, "counts the padding as tokens", "one")


@CHECKS.add(
    "warning",
    "Set the model's dropout to null, except while training.",
    passes="The file sets no BPE dropout.",
)
def stored_dropout(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The file sets BPE dropout."""
    if rate := _stored(tokenizer, "dropout"):
        does, effect = f"sets BPE dropout to {rate}", "gets different ids on every call"
        yield _stored_fault(does, effect, "unbelievably tasty")


def _stored_fault(does: str, effect: str, example: str) -> Fault:
    message = f"The file {does}. The explorer ignores that, but a program that loads it {effect}."
    return Fault(message, example=example)


@CHECKS.add(
    "warning",
    r"Remove the optional space from the pattern's number part (` ?\p{N}+`), or start "
    r"the digit rule with one: ` ?\d{1,3}`.",
    passes="Numbers are cut by one rule, whatever comes before them.",
)
def digit_grouping(tokenizer: Tokenizer) -> Iterator[Fault]:
    """The cuts that 240 numbers all share differ after a space. `info` if they share none."""
    numbers = [str(n) for n in random.Random(0).sample(range(10**6, 10**7), 40)]
    # In a small vocabulary, those may all miss its few merges. These put every pair everywhere.
    pairs = [f"{pair:02}" * 3 for pair in range(100)]
    numbers += [number for pair in pairs for number in (f"{pair}7", f"7{pair}")]

    def cuts(before: str, number: str) -> set[int]:
        with skipping_refusal():
            result = tokenizer.tokenize(before + number)
            is_spelled = not result.kind_counts[Kind.UNKNOWN] and result.unaligned_from is None
            if is_spelled and len(result):
                ends = {end - len(before) for end in result.ends.tolist()}
                return ends & set(range(1, len(number)))
        raise NotApplicable("It cannot spell the numbers that this check tries.")

    def shown(before: str, number: str = "1234567") -> str:
        ends = cuts(before, number)
        return "".join(f"{c}|" if at in ends else c for at, c in enumerate(number, 1))

    # A cut that every number gets comes from a rule, and not from the merges.
    bare, spaced = (set.intersection(*(cuts(b, n) for n in numbers)) for b in ("x=", "x = "))
    fails, has_rule = bare != spaced and not (bare and spaced), bare == spaced and bool(bare)
    # A few merges can pass for a rule too. Where the split is shown, that decides.
    traces = [tokenizer.trace(f"{before}1234567") for before in ("x=", "x = ")]
    if traces[0] and traces[1]:
        groups = [[re.sub("[^0-9]", "", w.text) for w in t.words] for t in traces if t]
        first, second = (list(filter(None, group)) for group in groups)
        fails, has_rule = bare != spaced and first != second, has_rule or len(first) > 1
    if fails:
        number = next(n for n in ["1234567", *numbers] if cuts("x=", n) != cuts("x = ", n))
        yield Fault(
            f"The digit rule fails after a space: x={number} is cut {shown('x=', number)}, but "
            f"x = {number} is cut {shown('x = ', number)}. Another part of the pattern takes the "
            "space and the digits first.",
            example=f"x={number}\nx = {number}",
        )
    elif not has_rule:
        yield Fault(
            f"Numbers follow no rule: they are cut wherever training put the cuts ({shown('x=')}). "
            "That is by design in older tokenizers, and makes arithmetic harder to learn.",
            r"In a new tokenizer, put \p{N} or \p{N}{1,3} in the split pattern.",
            example="x=1234567\nx = 1234567",
            severity="info",
        )
