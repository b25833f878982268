"""What a chat format writes between a chat's texts, learned by rendering small chats.

    <|im_start|>user↵ Hi <|im_end|>↵<|im_start|>assistant↵ Hello <|im_end|>↵
    ^^^^^^^^^^^^^^^^^    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^       ^^^^^^^^^^^

Each of these three is a joint. The texts are slots, which the probe chats fill with numbers.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, NamedTuple

from explorer.prompts.chat.format import ChatFormat
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.rendered_chat import RenderedChat
from explorer.prompts.chat.request import Request
from explorer.prompts.layouts import marker_bounds, mask_edges
from explorer.prompts.prompt import Span, flags_of
from explorer.prompts.trainer.id_row import laid_out

KINDS = ("system", "user", "reply", "reasoning", "name", "argument", "result", "tools")
# Nine digits, as Mistral wants of a call's id.
FILL = {kind: f"9081{number}7263" for number, kind in enumerate(KINDS)}
FILLED = re.compile(rb"9081(\d)726\d")
# These are JSON or the like, whose punctuation is no part of a joint.
NESTED = {"argument", "tools"}
STRUCTURED = {"name", "result", *NESTED}
JSON_START = re.compile(rb'[{"]')
LAST_TAG = re.compile(rb'[^\n"}\]>]*[>\]]?\s*\Z')
# A letter for each message, as in `message_of`. "+" gives tools, and "?" a generation prompt.
PLAIN_CHATS = "ua sua uaua suaua u su u? uau? uua uaa aua uasua dua ssua usa urur uiui ujuj"
TOOL_CHATS = "uc uct ubtr uetcta uptvaua uctua uktaur uacta uattatta uctbtktr uctaubtaucta"
TOOL_CHATS += " uktktr uktbta umtvmtvr umtvaua +ua +sua +uaua +suctaua"
# The names of markers that stand for an image or a sound inside a message.
MEDIA = re.compile("(?i)image|img|vision|video|audio")
# Where a trainer may start a reply, other than in its header, and where it may stop.
AS_PROMPTED, TEXT_ALONE = "from after its header", "from its own text"
AT_MARKER, AFTER_BLANK = "through its end marker", "through the whitespace after its end marker"
FROM_TAG, TO_TAG = "from where the generation tags open", "to where the generation tags close"
PREFERRED = (AS_PROMPTED, FROM_TAG, TEXT_ALONE, AT_MARKER, AFTER_BLANK, TO_TAG)


class Slot(NamedTuple):
    kind: str
    in_reply: bool = False


START, END = Slot("start"), Slot("end")


@dataclass(eq=False)
class Joint:
    text: bytes
    # Whether it ends a reply, and whether it opens one.
    closes: bool = False
    opens: bool = False
    is_last: bool = False
    # How many special tokens it has.
    markers: int = 0
    # The kind of slot after it in a chat with no tools. Empty if only other chats have it.
    plain_kind: str = ""
    # The slots that may follow it, by the slot before it.
    leads: defaultdict[Slot, set[Slot]] = field(default_factory=lambda: defaultdict(set))
    # The choices that start training so many bytes before its end, or stop so many into it.
    starts: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    stops: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))


def message_of(letter: str, form: str = "") -> Message:
    """A probe chat's message. `form` has "parts" or "json" for a template that needs them."""
    reply, thought, name, value = (FILL[k] for k in ("reply", "reasoning", "name", "argument"))
    arguments = {value: value, value * 2: [value], value * 3: value}
    function = {"name": name, "arguments": json.dumps(arguments) if "json" in form else arguments}
    ids = value, value[:-1] + "4"
    calls = [{"id": id_, "type": "function", "function": function} for id_ in ids]
    result = {"role": "tool", "content": FILL["result"], "name": name}
    reasons = dict.fromkeys(("reasoning_content", "thinking", "reasoning"), thought)
    messages: dict[str, Message] = {
        "s": {"role": "system", "content": FILL["system"]},
        "d": {"role": "developer", "content": FILL["system"]},
        "u": {"role": "user", "content": FILL["user"]},
        "t": {**result, "tool_call_id": ids[0]},
        "v": {**result, "tool_call_id": ids[1]},
        "a": {"content": reply},
        "r": {"content": reply, **reasons},
        "i": {"content": f"<think>\n{thought}\n</think>\n\n{reply}"},
        "j": {"content": f"<think>{thought}</think>{reply}"},
        "c": {"content": "", "tool_calls": calls[:1]},
        "e": {"tool_calls": calls[:1]},
        "b": {"content": reply, "tool_calls": calls[:1]},
        "k": {"content": "", "tool_calls": calls[:1], **reasons},
        "p": {"content": "", "tool_calls": calls},
        "m": {"content": reply, "tool_calls": calls, **reasons},
    }
    message = {"role": "assistant", **messages[letter]}
    if "parts" in form and "content" in message:
        message["content"] = [{"type": "text", "text": message["content"]}]
    return message


def rendered_probe(
    format_: ChatFormat, chat: str, variables: dict[str, Any]
) -> RenderedChat | None:
    """A probe chat in the first form that the format takes. None if it refuses them all."""
    text = {"type": "string", "description": FILL["tools"]}
    schema = {"type": "object", "properties": {"a": text, "b": text}, "required": ["a"]}
    function = {"name": FILL["tools"], "description": FILL["tools"], "parameters": schema}
    tools = [{"type": "function", "function": function}] * 2 if "+" in chat else None
    for form in ("", "json", "parts"):
        messages = [message_of(letter, form) for letter in chat.strip("+?")]
        request = Request(messages, tools, "?" in chat, variables)
        needed = FILL["name" if any("tool_calls" in one for one in messages) else "user"]
        if (rendering := format_.variant(request)) and needed in rendering.text:
            return RenderedChat(format_, request, rendering)
    return None


def variables_to_try(format_: ChatFormat) -> list[dict[str, Any]]:
    """Ids do not say with which variables they were rendered."""
    switches = sorted(name for name in format_.reads if re.fullmatch(r"(\w+_)?thinking", name))
    options = [*product(switches, (False, True)), ("model_identity", FILL["system"])]
    options += [("reasoning_effort", effort) for effort in ("low", "medium", "high")]
    return [{}, *({name: value} for name, value in options if name in format_.reads)]


class Gap(NamedTuple):
    """What a probe chat has between two slots. Offsets are into `text`."""

    text: bytes
    before: Slot
    after: Slot
    markers: list[tuple[int, int]]
    # Where a reply opens and closes, and where the generation tags do.
    opens: list[int]
    closes: list[int]
    tag_opens: list[int]
    tag_closes: list[int]


def _gaps(chat: RenderedChat) -> Iterator[Gap]:
    tokens, tagged = chat.format_.tokens(chat.rendering), chat.trained()
    inferred = chat.in_bytes(Span(one.start, one.end, "") for one in chat.replies or ())
    masks = flags_of(tokens, inferred or tagged), flags_of(tokens, tagged)
    # Ids may spell more or less than the text did, such as a space after each marker.
    spelled = laid_out(chat.format_.tokenizer, tokens.ids.tolist())
    for one in {tokens.source: tokens, spelled.source: spelled}.values():
        found, size = list(FILLED.finditer(one.source)), len(one.source)
        bounds = [0, *(edge for match in found for edge in match.span()), size]
        in_reply = masks[0][one.ends.searchsorted(bounds[2::2][: len(found)])].tolist()
        slots = [START, *map(Slot, (KINDS[int(match[1])] for match in found), in_reply), END]
        edges = [mask_edges(one, mask, bounds) + [size] * int(mask[-1]) for mask in masks]
        markers = list(pairwise(marker_bounds(one)))[::2]
        for start, end, sides in zip(bounds[::2], bounds[1::2], pairwise(slots), strict=True):
            inside = [(a - start, b - start) for a, b in markers if start <= a < b <= end]
            kinds = (some[parity::2] for some in edges for parity in (0, 1))
            offsets = ([at - start for at in some if start <= at <= end] for some in kinds)
            yield Gap(one.source[start:end], *sides, inside, *offsets)


class Joints:
    """A format's joints, and the slots that each may stand between."""

    def __init__(self, format_: ChatFormat) -> None:
        self.joints: dict[tuple[bytes, bool, bool, bool], Joint] = {}
        # The slots that may follow each other with only plain text between them.
        self.runs_into: defaultdict[Slot, set[Slot]] = defaultdict(set)
        plain, others = (list(self._probed(format_, chats)) for chats in (PLAIN_CHATS, TOOL_CHATS))
        self.markers = _names(plain + others)
        # The markers inside a call's arguments, a tool's description or an image count as text.
        within = (gap for gap in others if gap.before == gap.after and gap.after.kind in NESTED)
        media = filter(MEDIA.search, format_.tokenizer.facts.specials)
        self.inner = _names(within).union(map(str.encode, media)) - _names(plain)
        for gaps in (plain, others):
            for gap in gaps:
                self._learn(gap, gaps is plain)

    @staticmethod
    def _probed(format_: ChatFormat, chats: str) -> Iterator[Gap]:
        for variables, letters in product(variables_to_try(format_), chats.split()):
            if (chat := rendered_probe(format_, letters, variables)) and chat.mask_source:
                yield from _gaps(chat)

    def _learn(self, gap: Gap, is_plain: bool) -> None:
        text, before, after = gap[:3]
        markers = [edge for a, b in gap.markers if text[a:b] not in self.inner for edge in (a, b)]
        edges = sorted([*markers, *gap.opens, *gap.closes])
        is_blank = before.in_reply == after.in_reply and not text.strip()
        is_joint = (
            edges or before.kind == "result" or (is_plain and not after.in_reply)
        ) and not is_blank
        is_inner = before != START and after != END
        if is_inner and not (is_joint and (edges or is_plain)):
            self.runs_into[before].add(after)
        if is_inner and not is_joint:
            return
        start, end = 0, len(text)
        if before.kind == "result":
            start = max(text.rfind(mark, 0, min(edges, default=end)) for mark in (b'"', b"}")) + 1
        elif before.kind in STRUCTURED:
            start = min(edges, default=end)
            start -= 0 if start in markers else len(LAST_TAG.findall(text[:start])[0])
        if after.kind in STRUCTURED:
            end = (last := max([*edges, start])) + len(JSON_START.split(text[last:])[0])
        closes, opens = before.in_reply and bool(gap.closes), after.in_reply and bool(gap.opens)
        key = text[start:end], closes, opens, after == END
        if before == START and opens and (key[0], False, False, False) in self.joints:
            return  # A first reply with no header cannot be told from a system prompt.
        count = sum(start <= at < end for at, _ in gap.markers)
        joint = self.joints.setdefault(key, Joint(*key, count))
        joint.leads[before].add(after)
        joint.plain_kind = joint.plain_kind or (after.kind if is_plain else "")
        if closes:
            marker_end = gap.closes[0]
            joint.stops[marker_end - start].add(AT_MARKER)
            joint.stops[end - len(text[marker_end:end].lstrip()) - start].add(AFTER_BLANK)
            for at in (at for at in gap.tag_closes if at >= marker_end):
                joint.stops[at - start].add(TO_TAG)
        if opens:
            joint.starts[end - gap.opens[-1]].add(AS_PROMPTED)
            joint.starts[end - gap.opens[-1] if after.kind in STRUCTURED else 0].add(TEXT_ALONE)
            for at in gap.tag_opens:
                joint.starts[end - at].add(FROM_TAG)


def _names(gaps: Iterable[Gap]) -> set[bytes]:
    return {gap.text[start:end] for gap in gaps for start, end in gap.markers}
