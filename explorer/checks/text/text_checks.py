"""Checks of one tokenized text."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import regex

from explorer.checks.registry import REGISTRY, Checklist, Fault
from explorer.checks.text.round_trip import FIX_DECODER, dropping_stage, round_trip_cause
from explorer.core import align, wording
from explorer.core.findings import NotChecked, Report, Severity
from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import CODE, Ints, Kind, Tokenization, character_start, readable
from explorer.core.wording import listed, plural, quoted
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.heal import heal_tokens

CHECKS = REGISTRY["text"]
MOST_PLACES = 200
MARKER = re.compile(special_names.LIKELY.pattern.encode())
# CRLF is an ordinary line end, and joiners belong inside emoji and many scripts.
SUSPECT = regex.compile(
    rf"(?={wording.INVISIBLE.pattern})(?!\r\n)(?!(?<=[^\0-\x7f])[\u200c\u200d\ufe0f])(?s:.)"
)
# An indent, or a sign after which code goes on.
OPEN_ENDING = re.compile(r"(?:(?:\A|\n)[ \t]+|[-:(\[{<=_/\\@#$&|+*,]|[=(].*\w\.)\Z")
BLANK_NAMES = {"\n": "newline", "\t": "tab", " ": "space", "\r": "carriage return"}


def _around(source: bytes, start: int, end: int) -> str:
    low, high = start - 24, min(end, start + 60) + 24
    return source[character_start(source, low) : character_start(source, high)].decode()


def _fault(
    result: Tokenization, spans: Sequence[tuple[int, int]], *words: Any, **more: Any
) -> Fault:
    """A fault at these places in the text, with the text around the first as its example."""
    example = _around(result.source, *spans[0])
    return Fault(*words, **more)._replace(example=example, spans=spans[:MOST_PLACES])


def _require_spans(result: Tokenization) -> None:
    if result.unaligned_from is not None:
        raise NotChecked("Where the tokens lie in the text is not known.")


def _name_of(unit: str) -> str:
    if "\udc80" <= unit <= "\udcff":
        return f"byte 0x{ord(unit) & 0xFF:02X}"
    return BLANK_NAMES.get(unit) or quoted(unit)


def _first_spans(starts: Ints, ends: Ints) -> list[tuple[int, int]]:
    return list(zip(starts[:MOST_PLACES].tolist(), ends[:MOST_PLACES].tolist(), strict=True))


@CHECKS.add("error", FIX_DECODER, passes="Decoding the ids gives the text back.")
def round_trip(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """Decoding gives a different text, or the text cannot be encoded. `info` if by design."""
    inserted = (result.starts == result.ends) & (result.kind_codes == CODE[Kind.SPECIAL])
    source, decoded = result.source, tokenizer.decode(result.ids[~inserted].tolist()).encode()
    if source == decoded:
        return
    at = character_start(source, common_prefix_length(source, decoded))
    severity, cause, fix = round_trip_cause(tokenizer, result, decoded, at)
    versus = (_around(source, at, at), _around(decoded, at, at))
    message = f"Decoding does not give the text back. {cause}"
    yield _fault(result, [(at, at + 1)], message, fix, severity, versus=versus)


@CHECKS.add(
    "error",
    "Add the missing bytes to the vocabulary.",
    passes="Every byte of the text is in some token.",
)
def dropped_text(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """Part of the text is in no token. Only a warning if it is whitespace or normalized away."""
    if not result.dropped_bytes:
        _require_spans(result)
        return
    spans = _first_spans(*result.dropped_spans())
    # A part of a character stays one unit, as a lone surrogate.
    gaps = {result.source[s:e][:4000].decode(errors="surrogateescape"): (s, e) for s, e in spans}
    lost = list(dict.fromkeys("".join(gaps)))
    names = list(map(_name_of, lost))
    if any(result.source[max(s - 1, 0) : e + 1].count(b"  ") for s, e in spans) and " " in lost:
        names[names.index("space")] = "repeated space"
    solid = [span for gap, span in gaps.items() if gap.strip()]
    stages = {dropping_stage(tokenizer, result.source, *span) for span in (solid or spans)[:8]}
    severity: Severity = "warning"
    if stages == {"normalizer"}:
        effect = "The normalizer removes it, so the model never sees it."
        fix = "If it matters, take that step out of the normalizer, or keep the original text."
    elif not solid:
        effect = "That is by design, but the layout of code is gone."
        fix = "Use a byte-level tokenizer for code."
    elif "model" in stages:
        severity, effect = "error", "The model never sees it."
        fix = ""
    else:
        severity, effect = "error", "The split into words leaves it out."
        fix = "Make the pre-tokenizer's pattern match every character."
    size = plural(result.dropped_bytes, "byte")
    message = f"No token covers {size} of the text. Lost: {listed(names, 6)}. {effect}"
    yield _fault(result, spans, message, fix, severity=severity)


@CHECKS.add(
    "warning",
    "Add these characters to the vocabulary, or use a tokenizer with byte fallback.",
    passes="No part of the text became the unknown token.",
)
def unknown_token(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """Part of the text becomes the unknown token."""
    if tokenizer.vocabulary is None:
        raise NotChecked("The tokenizer does not say which token is its unknown one.")
    _require_spans(result)
    found = result.of_kind(Kind.UNKNOWN)
    if len(found):
        spans = result.spans(found[:MOST_PLACES])
        texts = dict.fromkeys(quoted(readable(result.source[s:e])) for s, e in spans if e > s)
        yield _fault(
            result,
            spans,
            f"The unknown token (id {result.ids[found[0]]}) stands in "
            f"{plural(len(found), 'place')}, for {listed(list(texts)) or 'normalized text'}. "
            "The model cannot tell what was there.",
        )


@CHECKS.add(
    "warning",
    "Encode a rendered prompt with add_special_tokens=False, or take BOS out of the text.",
    passes="The text starts with at most one BOS token.",
)
def double_bos(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """The text starts with two BOS tokens."""
    ids, end = result.ids[:2].tolist(), int(result.ends[:2].max(initial=0))
    inserted = bool(ids) and result.ends[0] == 0 and result.kind_codes[0] == CODE[Kind.SPECIAL]
    if inserted and tokenizer.facts.wrapping is None and not tokenizer.facts.roles_imply_wrapping:
        return  # Only bos_eos=True adds this one. With no post-processor, the library never does.
    doubled = len(ids) == 2 and ids[0] == ids[1] and end
    if doubled and (inserted or ids[0] == tokenizer.role_id("bos")):
        adder = "the post-processor" if any(tokenizer.facts.wrapping or ()) else "adding BOS"
        origin = f"the first came from {adder} and the second" if inserted else "both came"
        yield _fault(
            result,
            [(0, end)],
            f"There are two BOS tokens ({result.piece_of(ids[0])}) in a row: "
            f"{origin} from the text.",
        )


@CHECKS.add(
    "warning",
    "Use this tokenizer's own markers, or add these as special tokens.",
    passes="Whatever looks like a special token is one.",
)
def special_lookalike(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """Something shaped like a marker is cut into ordinary tokens."""
    split = []
    for match in MARKER.finditer(result.source):
        _require_spans(result)
        index = result.starts.searchsorted(match.start(), "right") - 1
        is_whole = index >= 0 and result.ends[index] >= match.end()
        if not is_whole or result.kind_codes[index] == CODE[Kind.UNKNOWN]:
            split.append(match)
        if len(split) == MOST_PLACES:
            break
    if split:
        names = list(dict.fromkeys(readable(match[0]) for match in split))
        own = names[0] in tokenizer.facts.specials
        yield _fault(
            result,
            [match.span() for match in split],
            f"{listed(names, 3)} {'look' if names[1:] else 'looks'} special, but here "
            f"{'they are' if names[1:] else 'it is'} cut into ordinary tokens.",
            "The vocabulary has it: read typed specials as specials, or insert it by id."
            if own
            else "",
        )


@CHECKS.add(
    "warning",
    "End the prompt before the space, and let the model write it.",
    passes="The text does not end in a space.",
)
def trailing_space(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """The text ends in a space that is a token of its own."""
    source = result.source
    start = len(source.rstrip(b" "))
    if start < len(source):
        _require_spans(result)
    if start < len(source) and start in result.starts and not result.dropped_bytes:
        yield _fault(
            result,
            [(start, len(source))],
            "The text ends in a space, which becomes a token of its own. In training that space "
            "was part of the next word, so the model sees something unusual.",
        )


@CHECKS.add(
    "warning",
    "Heal the prompt: take that ending off, and let the next token only be one that starts "
    "with it. explorer.heal gives both.",
    passes="The text does not stop in the middle of a likely token.",
)
def unstable_ending(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """The text ends inside a word, in an indent or on a sign, where a longer token could go on."""
    tokenizer.required_vocabulary(NotChecked)
    healed = heal_tokens(tokenizer, result)
    ending = result.source[-200:].decode(errors="ignore")
    # Nearly every text could go on inside its last token. A complete word is no fault.
    in_word = ending[-1:].isalnum() and not (
        len(healed.removed) == 1 and readable(healed.tail).strip().isalnum()
    )
    if healed.tail and (in_word or OPEN_ENDING.search(ending)):
        yield _fault(
            result,
            [(healed.start, len(result.source))],
            "The text ends where a longer token could go on, which a model that completes it can "
            f"no longer write. {healed.summary}",
        )


@CHECKS.add(
    "warning",
    "Remove them, unless they are meant.",
    passes="The text holds no invisible characters.",
)
def invisible_character(tokenizer: Tokenizer, result: Tokenization) -> Iterator[Fault]:
    """The text holds a BOM, a zero-width or direction mark, or the like."""
    found = list(islice(SUSPECT.finditer(result.source.decode()), MOST_PLACES))
    if found:
        spans = align.in_bytes(result.source, align.as_columns([match.span() for match in found]))
        names = list(dict.fromkeys(wording.character_name(match[0]) for match in found))
        yield _fault(
            result,
            _first_spans(*spans),
            f"The text holds invisible characters: {listed(names)}. They change the tokens of "
            "text that looks the same.",
        )


def text_findings(tokenizer: Tokenizer, result: Tokenization) -> Report:
    """The report that Explore shows under a text."""
    # A text that is being typed ends inside a word most of the time.
    checks = Checklist({code: one for code, one in CHECKS.items() if one is not unstable_ending})
    return checks.run(Report(), tokenizer, result)
