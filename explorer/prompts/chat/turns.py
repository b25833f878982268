"""Parses tokens into a chat's turns, by the joints that its format writes between them."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from explorer.core.errors import ExplorerError, Stopped
from explorer.core.tokens import CODE, Flags, Kind, Tokenization
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.chat.format import ChatFormat
from explorer.prompts.chat.joints import START, Joint, Joints, Slot
from explorer.prompts.layouts import folded, layout_of, marker_bounds, mask_edges, outline

# What may change in a joint: a count as in "[Round 3]", or the date.
CHANGING = rb"\b(?:\d+|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*(?= \d))\b"


class State:
    """The slots that a text may be, and the joints that may end it."""

    def __init__(self, parser: "Parser", slots: frozenset[Slot]) -> None:
        self.slots, self._parser = slots, parser
        legal = [joint for joint in parser.joints.values() if not slots.isdisjoint(joint.leads)]
        # An empty joint would be found anywhere.
        legal = [
            one for one in legal if one.text or one.is_last or (START in slots and not one.opens)
        ]
        legal.sort(
            key=lambda one: (-len(one.text), not one.is_last, one.closes and one.opens, -one.opens)
        )
        self.joints, self.longest = legal, len(legal[0].text) if legal else 0
        # The joints that open a reply, but may also be the one after them, which does not.
        self.twins = {
            at
            for at, (a, b) in enumerate(pairwise(legal))
            if a.text == b.text and a.opens > b.opens and not a.closes
        }
        self._initials = b"".join(joint.text[:1] for joint in legal)
        # The empty group at the end of each says which was found.
        self.pattern = re.compile(b"|".join(self._form(one) + b"()" for one in legal) or b"(?!)")

    def _form(self, joint: Joint) -> bytes:
        form = CHANGING.join(map(re.escape, re.split(CHANGING, joint.text)))
        # A trainer may append EOS to a whole chat.
        eos = (re.escape(stop) for stop in self._parser.stops if not joint.text.endswith(stop))
        return form + rb"(?:%s)?\Z" % b"|".join(eos) if joint.is_last else form

    @cached_property
    def after(self) -> list["State"]:
        """The state after each of the joints."""
        leads = (joint.leads for joint in self.joints)
        following = ({slot for own in self.slots for slot in lead.get(own, ())} for lead in leads)
        return list(map(self._parser.state, following))

    def cut_joint(self, source: bytes, low: int, high: int) -> tuple[int, Joint] | None:
        """The joint in which the source stops short, and where it starts, from `low` to `high`."""
        for start in range(max(low, len(source) - self.longest + 1), min(high + 1, len(source))):
            for joint in self.joints if source[start] in self._initials else ():
                if len(joint.text) > len(source) - start and joint.text.startswith(source[start:]):
                    return start, joint
        return None


class ParsedReply(NamedTuple):
    """The bytes of a reply's texts, and the indexes of the joints before and after them."""

    start: int
    end: int
    opening: int
    closing: int


@dataclass
class Turns:
    """A parsed sequence: text, joint, text, joint and so on. Its first text is usually empty."""

    parser: "Parser"
    tokens: Tokenization
    joints: list[Joint] = field(default_factory=list)
    # The bytes at which each joint starts and ends, in one list.
    bounds: list[int] = field(default_factory=list)
    # The state of each text.
    states: list[State] = field(default_factory=list)
    # Whether truncation has left only a part of the last joint.
    is_cut: bool = False

    @property
    def whole_joints(self) -> list[Joint]:
        return self.joints[:-1] if self.is_cut else self.joints

    @property
    def has_start(self) -> bool:
        return self.states[0] is self.parser.first

    @property
    def last_joint(self) -> Joint | None:
        """What the format writes at the end of a chat, if the sequence has all of it."""
        return next((joint for joint in self.whole_joints[-1:] if joint.is_last), None)

    @cached_property
    def strays(self) -> dict[int, bytes]:
        """Each special token that is in no joint, by the byte at which it starts."""
        specials = np.count_nonzero(self.tokens.kind_codes == CODE[Kind.SPECIAL])
        if not self.is_cut and specials == sum(joint.markers for joint in self.joints):
            return {}
        source, edges = self.tokens.source, marker_bounds(self.tokens)
        # A marker that is a quotation mark, as Gemma 4 has in a call, comes in pairs.
        quotes = {one for one in self.parser.inner if b'"' in one and source.count(one) % 2}
        as_text = self.parser.inner - quotes if self.last_joint else self.parser.inner
        return {
            start: source[start:end]
            for start, end in zip(edges[::2], edges[1::2], strict=True)
            if not (bisect_right(self.bounds, start) % 2 or source[start:end] in as_text)
        }

    @property
    def is_chat(self) -> bool:
        """Whether it has more of the format than a plain text's BOS and EOS."""
        if not self.parser.chat_joints.isdisjoint(self.whole_joints):
            return True
        return not self.parser.chat_markers.isdisjoint(self.strays.values())

    @cached_property
    def replies(self) -> list[ParsedReply]:
        """Those whose header is there. Truncation from the left may leave a part of another."""
        size, replies, opened = len(self.tokens.source), [], None
        for at, joint in enumerate(self.joints):
            if opened and joint.closes:
                replies.append(ParsedReply(opened[0], self.bounds[2 * at], opened[1], at))
                opened = None
            if joint.opens:
                opened = self.bounds[2 * at + 1], at
        if opened and self.tokens.source[opened[0] :].strip():
            replies.append(ParsedReply(opened[0], size, opened[1], len(self.joints)))
        return replies

    def prompts(self) -> list[tuple[int, int]]:
        """The bytes of each text that is in no reply."""
        edges = [*self.bounds[1:], len(self.tokens.source)]
        texts = zip(edges[::2], edges[1::2], self.states[1:], strict=False)
        return [
            (start, end)
            for start, end, state in texts
            if start < end and not any(slot.in_reply for slot in state.slots)
        ]

    def starts_again(self) -> bool:
        """Whether a chat starts inside it, as when several are packed into one row."""
        source, joints = self.tokens.source, self.joints
        # A chat repeats neither its first round nor its system turn.
        if self.has_start and len(closing := [one for one in joints if one.closes]) > 1:
            end = self.bounds[2 * joints.index(closing[0])]
            if any(one.plain_kind == "system" for one in closing):
                end = self.bounds[3 if joints[0].plain_kind == "system" else 1]
            if source.count(source[:end]) > 1:
                return True
        joins = self.parser.restart.finditer(source) if self.strays else ()
        usual = {joint.text for joint in self.parser.joints.values()}
        first = next(iter(self.strays), 0)
        return any(one.start() <= first < one.end() and one[0] not in usual for one in joins)

    def outline(self, trained: Flags | None) -> bytes:
        bounds = self.bounds
        if strays := [edge for at, name in self.strays.items() for edge in (at, at + len(name))]:
            bounds = sorted(bounds + strays)
        return outline(self.tokens.source, bounds, mask_edges(self.tokens, trained, bounds))


class Parser(Joints):
    """It takes the first joint that may end a text, and of those that start there the longest."""

    def __init__(self, format_: ChatFormat) -> None:
        super().__init__(format_)
        self.format_, self._states = format_, dict[frozenset[Slot], State]()
        # What the checks of form have found, as each need run only once.
        self.rendered_again: dict[tuple[Joint, ...], tuple[int, bytes] | None] = {}
        self.sound_masks: dict[tuple[bytes, tuple[str, ...]], Any] = {}
        self.stops = [stop.encode() for stop in (*format_.stops, "<|endoftext|>")]
        around_text = [*self.stops, format_.tokenizer.facts.roles.get("bos", " ").encode()]
        any_of_them = b"|".join(map(re.escape, around_text))
        joints = self.joints.values()
        self.chat_markers = self.markers.difference(self.inner, around_text)
        self.chat_joints = {one for one in joints if re.sub(any_of_them, b"", one.text).strip()}
        self.first = self.state({START})
        self._anywhere = self.state({slot for one in joints for slot in one.leads} - {START})
        ends = b"|".join(re.escape(one.text) for one in joints if one.is_last and one.closes)
        # The end of one chat, and the start of another.
        self.restart = re.compile(b"(?:%s)(?:%s)" % (ends, self.first.pattern.pattern))

    def state(self, slots: set[Slot]) -> State:
        while more := {after for slot in slots for after in self.runs_into.get(slot, ())} - slots:
            slots |= more
        if (key := frozenset(slots)) not in self._states:
            self._states[key] = State(self, key)
        return self._states[key]

    def parse(self, tokens: Tokenization, trained: Flags | None = None) -> Turns:
        source, state, at = tokens.source, self.first, 0
        turns, found = Turns(self, tokens), state.pattern.match(source)
        if not (found or state.cut_joint(source, 0, 0)):
            state = self._anywhere
            found = state.pattern.search(source)
        while True:
            turns.states.append(state)
            start, end = found.span() if found else (len(source), 0)
            number = (found.lastindex or 0) - 1 if found else 0
            if len(source) - start < state.longest and (end < len(source) or start == end):
                cut = state.cut_joint(source, at, 0 if state is self.first else start)
                if cut:
                    turns.joints.append(cut[1])
                    turns.bounds += cut[0], len(source)
                    turns.is_cut = True
                    return turns
            if not found:
                return turns
            if number in state.twins and trained is not None and end < len(source):
                number += not trained[tokens.ends.searchsorted(end, "right")]
            turns.joints.append(joint := state.joints[number])
            turns.bounds += start, end
            if joint.is_last:
                return turns
            state, at = state.after[number], end
            found = state.pattern.search(source, at)


@cached_on_engine
def parser_of(tokenizer: Tokenizer, format_: ChatFormat) -> Parser | None:
    """None for a server, which would be sent every probe, and if no probe renders."""
    if tokenizer.facts.renders_requests:
        return None
    try:
        parser = Parser(format_)
    except Stopped:
        raise
    except ExplorerError:  # The tokenizer cannot encode the probes.
        return None
    return parser if parser.joints else None


def layout_in(parser: Parser | None, tokens: Tokenization, trained: Flags | None) -> str:
    """A chat's layout, in which the headers stay if its format can be parsed."""
    return (
        folded(parser.parse(tokens, trained).outline(trained))
        if parser
        else layout_of(tokens, trained)
    )
