"""The prompts that two tokenizers make of one chat, and where they differ."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from explorer.checks.registry import OUTAGES, Check, chat_fault
from explorer.core.errors import ExplorerError, ServerFailed
from explorer.core.findings import Finding, Severity
from explorer.core.sequences import common_prefix_length, first_difference
from explorer.core.tokens import Tokenization, text_at
from explorer.core.wording import quoted
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.format import Refused
from explorer.prompts.chat.messages import texts_of
from explorer.prompts.chat.rendered_chat import model_format
from explorer.prompts.chat.request import Request
from explorer.tools.compare.pair import Pair

# A marker, a word, one other byte or character, or the end.
ATOM = re.compile(special_names.POSSIBLE.pattern.encode() + rb"|[\w\x80-\xff]+|.|\Z", re.S)
ROLES = {b"system", b"developer", b"user", b"assistant", b"tool"}
FIX = "Serve a model with the template and special tokens that it was trained with."
MORE_CONTEXT = "Give the server a longer context: num_ctx, --ctx-size or --max-model-len."
# Equal for two mismatches that likely have one cause: the atoms at which the texts differ.
Cause = tuple[bytes, ...]
ONLY_OLD, ONLY_NEW, OTHER_IDS = (b"only OLD renders",), (b"only NEW renders",), (b"other ids",)
TOO_LONG = (b"beyond the context",)


class Refusal(NamedTuple):
    """Why a chat has no prompt."""

    reason: str
    # The prompt is unknown: it could not be encoded, was not sent, or the server failed on it.
    unanswered: bool = False
    is_too_long: bool = False


def render_all(
    tokenizer: Tokenizer, chats: Sequence[Request], template: str | None = None
) -> list[Tokenization | Refusal]:
    """Each chat's prompt, or why it has none."""

    def render(chat: Request) -> Tokenization | Refusal:
        rendering = None
        try:
            format_ = model_format(tokenizer, template, bool(chat.tools))
            rendering = format_.render(chat)
            tokens = format_.tokens(rendering)
        except ServerFailed as error:
            return Refusal(str(error), unanswered=True)
        except OUTAGES:
            raise
        except ExplorerError as error:
            unsent = tokenizer.facts.renders_requests and not isinstance(error, Refused)
            return Refusal(str(error), unanswered=unsent or rendering is not None)
        if rendering.context and len(tokens) > rendering.context:
            return Refusal(
                f"Its {len(tokens):,} tokens do not fit the server's context of "
                f"{rendering.context:,}, so the server truncates or refuses it",
                is_too_long=True,
            )
        return tokens

    return list(map(render, chats))


class Mismatch(NamedTuple):
    """One way in which OLD's and NEW's prompts for a chat differ."""

    chat: Request
    prompts: tuple[Tokenization | Refusal, Tokenization | Refusal]
    cause: Cause
    # Where it is in each prompt, in bytes.
    offsets: tuple[int, int] = (0, 0)

    def briefly(self) -> str:
        """The two texts at the mismatch, as in: “kind.” against “brief.”"""
        places = zip(self.prompts, self.offsets, strict=True)
        rests = (one.source[at:][:80] for one, at in places if isinstance(one, Tokenization))
        return " against ".join(quoted(rest.decode(errors="ignore"), 16) for rest in rests)

    def finding(self, check: Check, severity: Severity, subject: str, pair: Pair) -> Finding:
        """The mismatch as a finding. `subject` names the chat, and starts the message."""
        (old, new), versus = self.prompts, None
        if isinstance(old, Refusal):
            said = f"only {pair.new.name} renders it. {pair.old.name}: {old.reason.rstrip('.')}."
        elif isinstance(new, Refusal):
            said = f"only {pair.old.name} renders it. {pair.new.name}: {new.reason.rstrip('.')}."
        else:
            was, now = map(_text_at, (old, new), self.offsets)
            said = f"{pair.old.name} has {was} where {pair.new.name} has {now}."
            if self.cause == OTHER_IDS:
                said = f"the text is the same, but its ids differ at {was}."
            if _starts_with_extra(pair.old.facts.roles.get("bos"), old.source, new.source):
                said += " The difference is a BOS token."
            versus = _tokens_at(old, self.offsets[0]), _tokens_at(new, self.offsets[1])
        fault = chat_fault(self.chat, f"{subject}: {said}")
        if self.cause == TOO_LONG:
            fault = fault._replace(fix=MORE_CONTEXT)
        return check.finding(fault._replace(severity=severity, versus=versus))


def mismatches(
    pair: Pair, chat: Request, old: Tokenization | Refusal, new: Tokenization | Refusal
) -> Iterator[Mismatch]:
    """The places where two prompts differ, in order. Only the first is found in linear time."""
    if isinstance(old, Refusal) or isinstance(new, Refusal):
        if isinstance(old, Refusal) != isinstance(new, Refusal):
            cause = ONLY_NEW if isinstance(old, Refusal) else ONLY_OLD
            is_too_long = isinstance(new, Refusal) and new.is_too_long
            yield Mismatch(chat, (old, new), TOO_LONG if is_too_long else cause)
        return
    after = 0, 0
    # vLLM's text is only what its ids spell, so with a server the ids say where to start.
    if old.source == new.source or pair.takes_requests:
        if (index := first_difference(old.ids, new.ids)) is None:
            return
        after = (int(old.ends[index - 1]), int(new.ends[index - 1])) if index else after
        if old.source[after[0] :] == new.source[after[1] :]:
            yield Mismatch(chat, (old, new), OTHER_IDS, after)
            return
    said = " ".join(text for message in chat.messages for text in texts_of(message))
    own_words = set(re.findall(rb"[\w\x80-\xff]+", said.encode(errors="replace"))) - ROLES
    for was, now in _edits(_atoms(old.source, after[0]), _atoms(new.source, after[1])):
        # The chat's own words count as one, so that a cause is the same in every chat.
        atoms = tuple(b"a word" if atom[0] in own_words else atom[0] for atom in (was, now))
        yield Mismatch(chat, (old, new), atoms, (was.start(), now.start()))


def _atoms(source: bytes, after: int) -> list[re.Match[bytes]]:
    """The text's atoms, from the one that holds byte `after`. The last is empty."""
    return [atom for atom in ATOM.finditer(source) if atom.end() > after or not atom[0]]


def _edits(
    old: list[re.Match[bytes]], new: list[re.Match[bytes]]
) -> Iterator[tuple[re.Match[bytes], re.Match[bytes]]]:
    """The two atoms at which each differing stretch starts."""
    was, now = [atom[0] for atom in old], [atom[0] for atom in new]
    if was != now:
        at = common_prefix_length(was, now)
        yield old[at], new[at]
        edits = SequenceMatcher(None, was[at:], now[at:], autojunk=False).get_opcodes()
        yield from ((old[at + i], new[at + j]) for kind, i, _, j, _ in edits[1:] if kind != "equal")


def _starts_with_extra(token: str | None, a: bytes, b: bytes) -> bool:
    """Whether one text has this token, and then starts as the other does."""
    pairs = (a, b), (b, a)
    return bool(token) and any(x.startswith(str(token).encode() + y[:16]) for x, y in pairs)


def _text_at(prompt: Tokenization, at: int) -> str:
    """The text from a little before a byte, but not from inside a marker or a short word."""
    start = _atoms(prompt.source[:at], at - 12)[0].start()
    return quoted(prompt.source[max(start, at - 30) :].decode(errors="ignore"), 60)


def _tokens_at(prompt: Tokenization, at: int) -> str:
    """The tokens around a byte, with ▶ before the one that holds it: `Hi│▶ you│!`."""
    index = int(prompt.ends.searchsorted(at, "right"))
    before, after = range(max(index - 3, 0), index), range(index, min(index + 8, len(prompt)))
    shown = [f"{text_at(prompt, n)}│" for n in before], [text_at(prompt, n) for n in after]
    return f"{''.join(shown[0])}▶{'│'.join(shown[1])}"
