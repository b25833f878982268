"""Finds the first place at which a chat's tokens are not what its format writes."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from explorer.core.sequences import common_prefix_length, first_difference
from explorer.core.tokens import readable
from explorer.prompts.chat.joints import Joint, rendered_probe, variables_to_try
from explorer.prompts.chat.reply_style import ATOM
from explorer.prompts.chat.turns import CHANGING, Parser, Turns
from explorer.prompts.trainer.id_row import laid_out

# The probe's message for each kind of slot.
LETTERS = {"reply": "a", "reasoning": "r", "user": "u", "system": "s"}
# In bytes: how much of a start is compared, and how much is quoted before a difference.
START_COMPARED, QUOTED_BEFORE = 60, 40
MOST_FORMS, MOST_STRAYS = 5000, 200


class Departure(NamedTuple):
    byte: int
    found: str
    expected: str
    may_be_truncation: bool = False


def departure_of(turns: Turns, was_truncated: bool | None = None) -> Departure | None:
    """`was_truncated` is None if that is unknown."""
    if turns.has_start:
        # A chat that is cut after a reply has that reply as the template writes an earlier one.
        return _at_a_stray(turns, 0) or (None if was_truncated else _when_rendered_again(turns))
    if was_truncated:
        return _at_a_stray(turns, [*turns.bounds, len(turns.tokens.source)][0])
    source, head = turns.tokens.source, _cut_joint_size(turns)
    starts = [one.text for one in turns.parser.first.joints if not one.opens] or [b""]
    likeness, start = max((_likeness(text, source), text) for text in starts)
    if was_truncated is False or (likeness >= 0.5 and not head):
        return _departure(turns, 0, 0, start)
    # A start that is there but for its first marker may be damaged, or cut.
    rests = [re.sub(rb"^<[^>]+>", b"", text) for text in starts]
    if not head and any(rest in source[: len(rest) + 2] for rest in rests):
        return _departure(turns, 0, 0, start)._replace(may_be_truncation=True)
    return _at_a_stray(turns, head)


def _likeness(start: bytes, source: bytes) -> float:
    """The share of a start's words and markers that the source starts with."""
    ours = _atoms(start := start[:START_COMPARED])
    return len(ours & _atoms(source[: len(start) + 4])) / (len(ours) or 1)


def _cut_joint_size(turns: Turns) -> int:
    """The bytes at the start that are the end of a joint with which no chat starts."""
    head, size = turns.tokens.source[:START_COMPARED], 0
    for text in (joint.text for joint in turns.states[0].joints if not joint.is_last):
        at = len(text) - len(head) - 1
        while (at := text.find(head[:1], max(at + 1, 0))) >= 0:
            size = max(size, len(text) - at) if head.startswith(text[at:]) else size
    starts = (joint.text for joint in turns.parser.first.joints if not joint.opens)
    is_start = not head[:1].isspace() and any(text.endswith(head[:size]) for text in starts)
    return 0 if is_start or not head[:size].strip() else size


def _at_a_stray(turns: Turns, low: int) -> Departure | None:
    """A stray marker is what is left of a joint, unless it stands alone inside a text."""
    source, bounds = turns.tokens.source, [0, *turns.bounds, len(turns.tokens.source)]
    for start, marker in islice(turns.strays.items(), MOST_STRAYS):
        if start < low:
            continue
        at = bisect_right(turns.bounds, start)
        before, after = source[bounds[at] : start], source[start + len(marker) : bounds[at + 1]]
        ends_open = bounds[at + 1] == len(source)
        fits = []
        for joint in turns.states[at // 2].joints:
            first = max(start - max(joint.text.find(marker), 0), 0)
            last = min(first + len(joint.text) + len(marker), bounds[at + 1])
            near = source[max(first - len(marker), bounds[at]) : last]
            shared = len(_atoms(joint.text) & _atoms(near)) * (marker in joint.text)
            is_apt = joint.is_last == (ends_open and not after.strip())
            rank = shared, is_apt, bool(joint.plain_kind), -len(joint.text)
            fits.append((rank, first, joint.text))
        (shared, *_), first, expected = max(fits, default=((0,), start, b""))
        is_at_edge = not (before.strip() and after.strip())
        if shared > 1 or (
            is_at_edge and (marker in turns.parser.markers or ends_open or not start)
        ):
            return _departure(turns, first, start, expected)
    return None


def _atoms(text: bytes) -> set[str]:
    return set(filter(str.strip, ATOM.findall(readable(text))))


def _when_rendered_again(turns: Turns) -> Departure | None:
    """The parser knows only what may follow what. A rendering of the same turns shows the rest,
    as when a template keeps the reasoning of the last reply alone. It runs once for each form.
    """
    if not (turns.has_start and turns.last_joint and turns.last_joint.closes):
        return None
    known, joints = turns.parser.rendered_again, tuple(turns.joints)
    if joints not in known:
        if len(known) >= MOST_FORMS:
            known.clear()
        known[joints] = _other_joint(turns.parser, joints)
    if (other := known[joints]) is None:
        return None
    return _departure(turns, start := turns.bounds[2 * other[0]], start, other[1])


def _other_joint(parser: Parser, joints: Sequence[Joint]) -> tuple[int, bytes] | None:
    """The index of the first joint that the nearest rendering has differently, and its text."""
    if not all(joint.plain_kind for joint in joints):  # Calls cannot be made up again.
        return None
    opening = (one for one in joints if one.opens or one.plain_kind in ("system", "user"))
    differences = []
    for again in _renderings(parser, "".join(LETTERS[one.plain_kind] for one in opening)):
        if (at := first_difference(_fixed(joints), _fixed(again))) is None:
            return None
        at = min(at, len(joints) - 1, len(again) - 1)
        differences.append((at, again[at].text))
    return max(differences, key=lambda difference: difference[0], default=None)


def _fixed(joints: Sequence[Joint]) -> list[bytes]:
    return [re.sub(CHANGING + rb"|\s", b"", joint.text) for joint in joints]


def _renderings(parser: Parser, chat: str) -> Iterator[list[Joint]]:
    """The joints of each chat that has these turns: the ids do not show all of a request."""
    forms = [*(chat.replace(*swap) for swap in ("rr", "ri", "rj", "sd")), f"+{chat}"]
    for variables in variables_to_try(format_ := parser.format_):
        for letters in dict.fromkeys(forms):
            if probe := rendered_probe(format_, letters, variables):
                tokens = format_.tokens(probe.rendering)
                for one in (laid_out(format_.tokenizer, tokens.ids.tolist()), tokens):
                    yield from filter(None, [parser.parse(one).joints])


def _departure(turns: Turns, first: int, earliest: int, expected: bytes) -> Departure:
    """How the tokens differ from a joint that should start at byte `first`."""
    found = turns.tokens.source[first : first + len(expected) + 20]
    byte = max(first + common_prefix_length(found, expected), earliest)
    skipped = max(byte - first - QUOTED_BEFORE, 0)
    return Departure(byte, readable(found[skipped:]), readable(expected[skipped:]))
