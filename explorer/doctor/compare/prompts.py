"""The prompts that two tokenizers make of one chat, and where they differ."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from explorer.doctor.chat_probes import chat_finding
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.side import TokenSpans
from explorer.doctor.refusals import OUTAGES
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import Finding, Severity
from explorer.inputs.chat.format import Refused
from explorer.inputs.chat.messages import texts_of
from explorer.inputs.chat.rendered_chat import format_for
from explorer.inputs.chat.request import Request
from explorer.inputs.prompt import Unsupported
from explorer.invisible import quoted
from explorer.sequences import common_prefix_length, first_difference
from explorer.tokens import readable

# A marker, a word, one other character, or the end.
ATOM = re.compile(rf"{special_names.POSSIBLE.pattern}|\w+|.|\Z", re.S)
# The tokens that are shown before and after a difference.
BEFORE, AFTER = 3, 8
FIX = "Serve a model with the template and special tokens that it was trained with."


class Outcome(NamedTuple):
    """A chat's prompt, or else why there is none."""

    text: str | None
    # None also for a server that gives no ids.
    tokens: TokenSpans | None = None
    refusal: str = ""
    # The chat never reached the server, so what it would make of it is unknown.
    unsent: bool = False
    is_served: bool = False


def render_all(
    tokenizer: Tokenizer, chats: Sequence[Request], template: str | None = None
) -> list[Outcome]:
    return [_render(tokenizer, chat, template) for chat in chats]


def _render(tokenizer: Tokenizer, chat: Request, template: str | None) -> Outcome:
    text, is_served = None, bool(tokenizer.facts.server)
    try:
        format_ = format_for(tokenizer, template, bool(chat.tools))
        rendering = format_.render(chat)
        text, tokens = rendering.text, format_.tokens(rendering)
    except OUTAGES:
        raise
    except Unsupported:
        return Outcome(None, refusal="It has no template for that.")
    except ExplorerError as error:
        unsent = is_served and not isinstance(error, Refused)
        return Outcome(text, refusal=str(error), unsent=unsent)
    spans = TokenSpans(tokens.ids, tokens.starts, tokens.ends)
    return Outcome(text, spans if tokens.is_counted else None, is_served=is_served)


class Mismatch(NamedTuple):
    """One way in which two prompts differ."""

    # Equal for two mismatches that likely have one cause.
    cause: tuple[str, ...]
    # The characters before it, in OLD's prompt and in NEW's.
    offsets: tuple[int, int] = (0, 0)


ONLY_OLD, ONLY_NEW, OTHER_IDS = ("only OLD renders",), ("only NEW renders",), ("other ids",)


@dataclass(frozen=True)
class Prompts:
    """One chat, and what OLD and NEW make of it."""

    chat: Request
    old: Outcome
    new: Outcome

    def mismatches(self) -> Iterator[Mismatch]:
        """In the order of the text. Only the first takes no more than linear time."""
        old, new = self.old, self.new
        if old.text is None or new.text is None:
            if old.text != new.text:
                yield Mismatch(ONLY_NEW if old.text is None else ONLY_OLD)
            return
        offsets = 0, 0
        # vLLM's text is what its ids spell, so with a server only the ids can be trusted.
        if old.tokens and new.tokens and (old.text == new.text or old.is_served or new.is_served):
            index = first_difference(old.tokens.ids, new.tokens.ids)
            if index is None:
                return
            offsets = _characters_before(old, index), _characters_before(new, index)
        if old.text[offsets[0] :] != new.text[offsets[1] :]:
            yield from self._text_mismatches((old.text, new.text), offsets)
        elif old.tokens and new.tokens:
            yield Mismatch(OTHER_IDS, offsets)

    def _text_mismatches(self, texts: Sequence[str], after: Sequence[int]) -> Iterator[Mismatch]:
        old, new = (_atoms(text, at) for text, at in zip(texts, after, strict=True))
        said = " ".join(text for message in self.chat.messages for text in texts_of(message))
        words = set(re.findall(r"\w+", said)) - {"system", "developer", "user", "assistant", "tool"}

        def mismatch(*atoms: re.Match[str]) -> Mismatch:
            # The chat's own words count as one, so that a cause is the same in every chat.
            cause = tuple("…" if atom[0] in words else atom[0] for atom in atoms)
            return Mismatch(cause, (atoms[0].start(), atoms[1].start()))

        was, now = ([atom[0] for atom in atoms] for atoms in (old, new))
        shared = min(common_prefix_length(was, now), len(was) - 1, len(now) - 1)
        yield mismatch(old[shared], new[shared])
        edits = SequenceMatcher(None, was[shared:], now[shared:], autojunk=False).get_opcodes()
        for kind, in_old, _, in_new, _ in edits[1:]:
            if kind != "equal":
                yield mismatch(old[shared + in_old], new[shared + in_new])

    def finding(
        self, code: str, severity: Severity, subject: str, mismatch: Mismatch, pair: Pair
    ) -> Finding:
        """`subject` names the chat, and starts the message."""
        old, new, versus = pair.old.name, pair.new.name, None
        if mismatch.cause == ONLY_NEW:
            said = f"only {new} renders it. {old}: {self.old.refusal.rstrip('.')}."
        elif mismatch.cause == ONLY_OLD:
            said = f"only {old} renders it. {new}: {self.new.refusal.rstrip('.')}."
        else:
            sides = list(zip((self.old, self.new), mismatch.offsets, strict=True))
            was, now = (_text_from(str(outcome.text), at) for outcome, at in sides)
            said = f"{old} has {was} where {new} has {now}."
            if mismatch.cause == OTHER_IDS:
                said = f"the text is the same, but its ids differ at {was}."
            elif pair.old.facts.roles.get("bos") in mismatch.cause and min(mismatch.offsets) < 30:
                said += " The difference is a BOS token."
            if self.old.tokens and self.new.tokens:
                versus = _tokens_at(*sides[0]), _tokens_at(*sides[1])
        found = chat_finding(code, severity, f"{subject}: {said}", FIX, self.chat)
        return replace(found, versus=versus)


def _atoms(text: str, after: int) -> list[re.Match[str]]:
    """From the one that holds character `after`. The last is empty."""
    return [atom for atom in ATOM.finditer(text) if atom.end() > after or not atom[0]]


def _characters_before(outcome: Outcome, index: int) -> int:
    assert outcome.tokens and outcome.text is not None
    end = outcome.tokens.ends[index - 1] if index else 0
    return len(outcome.text.encode()[:end].decode(errors="ignore"))


def _text_from(text: str, at: int) -> str:
    """The text from a little before a character, but not from inside a marker or a word."""
    start = _atoms(text[:at], at - 12)[0].start()
    return quoted(text[max(start, at - 30) :], 60)


def _tokens_at(outcome: Outcome, at: int) -> str:
    """The tokens around a character, with ▶ before the one that holds it: `Hi│▶ you│!`."""
    assert outcome.tokens and outcome.text is not None
    source, (ids, starts, ends) = outcome.text.encode(), outcome.tokens
    index = int(ends.searchsorted(len(outcome.text[:at].encode()), "right"))

    def row(low: int, high: int) -> str:
        indexes = range(max(low, 0), min(high, len(ids)))
        return "│".join(readable(source[starts[n] : ends[n]]) for n in indexes)

    return f"{row(index - BEFORE, index)}│▶{row(index, index + AFTER)}".removeprefix("│")
