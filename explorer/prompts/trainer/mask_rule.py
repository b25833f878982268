"""Finds the one rule that a chat's loss mask follows in every turn, or where it has none."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.core.tokens import readable
from explorer.core.wording import quoted
from explorer.prompts.chat.joints import AS_PROMPTED, PREFERRED
from explorer.prompts.chat.turns import ParsedReply, Turns

EACH, LAST, EVERYTHING = "each reply", "the last reply", "every token"
# The bytes from where training starts to where it stops.
Run = tuple[int, int]
# The choices that fit a mask, as phrases. None if it does not show which was made.
Choices = frozenset[str] | None
# A byte, and what is wrong there. "{}" stands for its place.
Irregularity = tuple[int, str]


class Rule(NamedTuple):
    """A loss mask's rule: which replies are trained, from where, and to where."""

    replies: Choices = None
    start: Choices = None
    end: Choices = None


def preferred(choices: Sequence[str] | frozenset[str]) -> str:
    """The plainest of several choices that fit alike."""
    return next((one for one in (EACH, *PREFERRED) if one in choices), min(choices))


class Account(NamedTuple):
    """What a mask trains."""

    rule: Rule = Rule()
    error: Irregularity | None = None
    warning: Irregularity | None = None
    # The first byte of a prompt that is trained whole.
    prompt: int | None = None
    # The first byte of a reply, if no reply is trained.
    untrained: int | None = None


def account_for(turns: Turns, edges: Sequence[int], context: Sequence[str] = ()) -> Account:
    """The rule or fault of a mask with these `edges`. `context` says why a reply is untrained."""
    source, after_first = turns.tokens.source, turns.tokens.ends.item(0)
    runs = list(zip(edges[::2], [*edges[1::2], len(source)], strict=False))
    prompt = next((a for a, b in turns.prompts() if _covers(_touching(runs, a, b), a, b)), None)
    trained = {
        reply: own
        for reply in turns.replies
        if (own := _touching(runs, reply.start, reply.end + 1))
        and any(source[max(a, reply.start) : min(b, reply.end + 1)].strip() for a, b in own)
    }
    if turns.replies and not trained:
        untrained = turns.replies[0].start
        return Account(prompt=prompt, untrained=untrained if turns.has_start or edges[0] else None)
    if prompt is not None and len(runs) == 1 and not source[runs[0][1] :].strip():
        first = runs[0][0]
        if first <= after_first or first in turns.bounds or bisect_right(turns.bounds, first) % 2:
            return Account(Rule(frozenset([EVERYTHING])), prompt=prompt)
    errors: list[Irregularity] = []
    choices: dict[str, frozenset[str]] = {}
    for reply, own in trained.items():
        errors += _in_reply(turns, reply, own, choices)
    # The first token is never a target. A sequence may be cut in a header, or end in EOS.
    is_cut = turns.bounds[-1:] == [len(source)] and not (
        turns.last_joint and turns.joints[-1].closes
    )
    low = 0 if turns.has_start else [*turns.bounds, 0, 0][1]
    high = turns.bounds[-2] if is_cut else len(source)
    for start, end in set(runs).difference(*trained.values()):
        is_eos = end == len(source) and source[start:] in turns.parser.stops
        if low <= start < high and end > after_first and not is_eos:
            errors.append((start, "At {} a token outside the replies is trained."))
    if errors:
        return Account(error=min(errors), prompt=prompt)
    which, warning = _which_replies(turns, set(trained), context)
    return Account(Rule(which, choices.get("starts"), choices.get("ends")), None, warning, prompt)


def _touching(runs: list[Run], start: int, end: int) -> list[Run]:
    low = bisect_right(runs, start, key=lambda run: run[1])
    return runs[low : bisect_right(runs, end - 1, key=lambda run: run[0])]


def _covers(runs: list[Run], start: int, end: int) -> bool:
    return bool(runs) and runs[0][0] <= start and runs[0][1] >= end


def _in_reply(
    turns: Turns, reply: ParsedReply, runs: list[Run], choices: dict[str, frozenset[str]]
) -> Iterator[Irregularity]:
    """What is wrong with one reply's mask. It narrows the `choices` that the others have left."""
    start, end = runs[0]
    if turns.tokens.source[reply.start : start].rstrip().endswith(b"</think>"):
        reply = reply._replace(start=start, opening=-1)  # To leave out reasoning is a choice.
    if not _covers(runs, reply.start, reply.end) or runs[1:]:
        yield reply.start if start > reply.start else end, "At {} a part of a reply is not trained."
        return
    for what, byte, fits in (
        ("starts", start, _starts(turns, reply, start)),
        ("ends", end, _ends(turns, reply, end)),
    ):
        if fits is None:
            continue
        if kept := fits & choices.get(what, fits):
            choices[what] = kept
        else:
            where = "elsewhere than in the turns before" if fits else "at no edge of that reply"
            yield byte, f"At {{}} the training of a reply {what} {where}."


def _starts(turns: Turns, reply: ParsedReply, byte: int) -> Choices:
    """The choices by which a reply's training starts at this byte."""
    if reply.opening < 0:
        return None
    joint, first = turns.joints[reply.opening], turns.bounds[2 * reply.opening]
    if byte < first:
        return None if joint.closes else frozenset()  # It may follow another reply with no gap.
    backs = [reply.start - byte]
    if joint.text.endswith(b" ") and backs[0] < 2:  # The space may be a part of the first word.
        backs = [0, 1]
    fits = {choice for back in backs for choice in joint.starts.get(back, ())}
    for back in (back for back, choices in joint.starts.items() if AS_PROMPTED in choices):
        header = turns.tokens.source[byte : reply.start - back]
        if header and not any(header.lstrip().startswith(stop) for stop in turns.parser.stops):
            fits.add(f"from its header's {quoted(readable(header), 80)}")
    # A reply that goes on after a tool's result may have a header of its own, or none.
    follows_result = not joint.plain_kind and any(slot.kind == "result" for slot in joint.leads)
    return None if fits and follows_result else frozenset(fits)


def _ends(turns: Turns, reply: ParsedReply, byte: int) -> Choices:
    """The choices by which a reply's training ends at this byte."""
    if reply.closing >= len(turns.whole_joints):
        return None
    joint, last = turns.joints[reply.closing], turns.bounds[2 * reply.closing + 1]
    fits = frozenset(joint.stops.get(byte - reply.end, ()))
    runs_on = (joint.opens and byte > last) or (joint.is_last and byte == last)
    return None if runs_on and not fits else fits


def _which_replies(
    turns: Turns, trained: set[ParsedReply], context: Sequence[str]
) -> tuple[Choices, Irregularity | None]:
    """Whether each reply is trained or only the last, or else the first that fits neither rule."""
    reasons = dict(zip(turns.replies, context, strict=False))
    if unwanted := [reply for reply in trained if reasons.get(reply) == "weight"]:
        return None, (min(unwanted).start, "At {} a reply is trained, though its weight is 0.")
    wanted = [reply for reply in turns.replies if not reasons.get(reply)]
    if wanted and wanted[-1] not in trained and wanted[-1].closing >= len(turns.whole_joints):
        is_reasoning = any(slot.kind == "reasoning" for slot in turns.states[-1].slots)
        wanted = wanted[:-1] if is_reasoning else wanted  # It is cut off before its answer.
    # The last reply has several parts if it calls tools.
    users = [at for at, joint in enumerate(turns.joints) if joint.plain_kind == "user"]
    asked = max((at for at in users if wanted and at < wanted[-1].opening), default=-1)
    flags = [reply in trained for reply in wanted]
    is_last = flags == sorted(flags) and all(reply.opening >= asked for reply in trained)
    if fits := [name for name, holds in ((EACH, all(flags)), (LAST, is_last)) if holds]:
        return frozenset(fits), None
    counts = f"{sum(flags)} of the {len(flags)} replies"
    left_out = wanted[flags.index(False)]
    return None, (left_out.start, f"At {{}} a whole reply is left out: the mask trains {counts}.")
