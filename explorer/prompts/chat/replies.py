"""Finds the replies in a rendered chat, for any format and with no table of models.

A reply runs from where the generation prompt ends through its end-of-turn marker:

    <|im_start|>assistant⏎Yes.<|im_end|>⏎
                          ^^^^^^^^^^^^^^

It is found in the one full rendering, since reasoning models' templates rewrite earlier turns.
"""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from explorer.prompts.chat.format import ChatFormat
from explorer.prompts.chat.message_places import ContentPlace, Places
from explorer.prompts.chat.messages import Message, calls_of, texts_of
from explorer.prompts.chat.reply_style import LAST_MARKER, Style, ToolStyle, style_of, tool_style_of
from explorer.prompts.chat.request import Request

# Rendering a chat's start is the last resort. Doing so for every reply would take quadratic time.
MAX_PREFIX_RENDERINGS = 24


class Reply(NamedTuple):
    """An assistant message's place, in characters. Its end-of-turn marker is `closing` to `end`.

    A message has two if the template writes a tool's result inside it, as Gemma 4's does.
    """

    message: int
    start: int
    closing: int
    end: int


class Anchor(NamedTuple):
    """Characters that are known to belong to a message."""

    start: int
    end: int
    message: int


class NotFound(Exception):
    """A reply cannot be told from the text around it."""


def replies_in(
    text: str, format_: ChatFormat, request: Request, places: Places
) -> list[Reply] | None:
    """The place of each reply, or None if any of them cannot be located."""
    wanted = [n for n, message in enumerate(request.messages) if message["role"] == "assistant"]
    if not wanted:
        return []
    style = style_of(format_, request)
    if style is None:
        return None
    finder = ReplyFinder(text, format_, request, places, style)
    try:
        for index in wanted:
            finder.find(index)
    except NotFound:
        return None
    return finder.replies or None


def _has_text(message: Message) -> bool:
    return any(map(str.strip, texts_of(message)))


class ReplyFinder:
    """Collects `replies`, in order. None ever spans another message's anchor."""

    def __init__(
        self, text: str, format_: ChatFormat, request: Request, places: Places, style: Style
    ) -> None:
        self.text, self.format_, self.request = text, format_, request
        self.places, self.style = places, style
        anchors = [Anchor(place.start, place.end, n) for n, place in places.contents.items()]
        anchors += [Anchor(end, end, n) for n, ends in places.calls.items() for end in ends]
        self.anchors = sorted(anchors)
        self.replies: list[Reply] = []
        self.prefix_renderings = 0

    @cached_property
    def tool_style(self) -> ToolStyle:
        return tool_style_of(self.format_, self.request)

    def find(self, index: int) -> None:
        places, message = self.places, self.request.messages[index]
        own, calls = places.contents.get(index), places.calls.get(index, [])
        is_calling = bool(calls or (calls_of(message) and index not in places.dropped_calls))
        if not (own or is_calling) and _has_text(message):
            if index not in places.dropped:
                raise NotFound
        elif own and calls and own.start > calls[-1] and self._is_interrupted(index, own):
            self._add(index, None, calls, is_calling=True)
            self._add(index, own, [], is_calling=False)
        else:
            self._add(index, own, calls, is_calling)

    def _is_interrupted(self, index: int, own: ContentPlace) -> bool:
        """Whether a tool's result may stand between a message's calls and its text."""
        if self._role(index + 1) != "tool" or index + 1 in self.places.dropped:
            return False
        result = self.places.contents.get(index + 1)
        return result is None or result.start < own.start

    def _role(self, index: int) -> str:
        messages = self.request.messages
        return str(messages[index]["role"]) if 0 <= index < len(messages) else ""

    def _add(
        self, index: int, own: ContentPlace | None, calls: list[int], is_calling: bool
    ) -> None:
        low = self.replies[-1].end if self.replies else 0
        known = max([own.end if own else 0, *calls])
        high = self._next_anchor(max(known, low), index)
        # Where a rewritten message starts is uncertain.
        first = min([(own.start if own.whole else own.end) if own else high, *calls])
        low = max(low, self._previous_anchor(first, index))
        start = self._after_header(index, low, first)
        if start is None and (own or is_calling):
            start = self._after_changing_header(index, low, first, own)
        if start is None:
            return
        if is_calling:
            self.replies.append(Reply(index, start, *self._call_end(index, start, known, high)))
        elif marker := self.style.ending.search(self.text, max(known, start), high):
            self.replies.append(Reply(index, start, *marker.span()))
        elif own:  # With neither text nor marker, the header that was found is the next reply's.
            self.replies.append(Reply(index, start, known, known))

    def _next_anchor(self, offset: int, index: int) -> int:
        """Where the first of the later messages starts, from this offset on."""
        following = range(bisect_left(self.anchors, (offset,)), len(self.anchors))
        later = (self.anchors[at] for at in following if self.anchors[at].message > index)
        return next((anchor.start for anchor in later), len(self.text))

    def _previous_anchor(self, offset: int, index: int) -> int:
        """Where the last of the other messages ends, up to this offset."""
        preceding = reversed(range(bisect_right(self.anchors, (offset,))))
        others = (self.anchors[at] for at in preceding if self.anchors[at].message != index)
        return next((anchor.end for anchor in others if anchor.end <= offset), 0)

    def _after_header(self, index: int, low: int, high: int) -> int | None:
        """Where a reply starts, by what the format's style says comes before one."""
        for header in self.style.headers:
            if (found := self.text.find(header, low, high)) >= 0:
                return found + len(header)
        # Whitespace at a header's edges may have been taken for the messages' own. And a header
        # may close an empty block of thinking, which a reply with reasoning fills.
        opened = [header.partition("</")[0] for header in self.style.headers]
        for header in filter(str.strip, [*self.style.headers, *opened]):
            if (found := self.text.find(header.strip(), low, high)) >= 0:
                return self._past(header, found)
        last = self.replies[-1] if self.replies else None
        if self._role(index - 1) == "tool" or (last and last.message == index):
            for header in self.tool_style.after_result:
                if (found := self.text.rfind(header.strip(), low, high)) >= 0:
                    return self._past(header, found)
        return None

    def _after_changing_header(
        self, index: int, low: int, high: int, own: ContentPlace | None
    ) -> int:
        """Where a reply starts that has no header, or one that changes from turn to turn."""
        before = self.text[low:high].lstrip()
        if not before or self._goes_on_from(low, index):
            return high - len(before)
        prompt = self._prefix(index, generate=True)
        if prompt and self.text.startswith(prompt) and low <= len(prompt) <= high:
            return len(prompt)
        marker = LAST_MARKER.search(prompt[-100:])
        if marker and (found := self.text.rfind(marker[0].strip(), low, high)) >= 0:
            return self._past(marker[0], found)
        if own and own.whole and own.start == high >= low:
            return own.start
        raise NotFound

    def _past(self, header: str, found: int) -> int:
        """Where a header ends that was found without the whitespace at its edges."""
        end, blanks = found + len(header.strip()), header[len(header.rstrip()) :]
        return end + len(blanks) if self.text.startswith(blanks, end) else end

    def _goes_on_from(self, offset: int, index: int) -> bool:
        """Whether the last reply ends here, and no other message can follow it before this one."""
        if not self.replies or self.replies[-1].end != offset:
            return False
        last = self.replies[-1].message
        holds_results = any(reply.message == last for reply in self.replies[-2:-1])
        return all(
            n in self.places.contents or (holds_results and self._role(n) == "tool")
            for n in range(last + 1, index)
        )

    def _call_end(self, index: int, start: int, known: int, high: int) -> tuple[int, int]:
        """The span of the marker that ends a reply with tool calls."""
        calls, found = calls_of(self.request.messages[index]), self.places.calls.get(index, [])
        last, learned = calls[len(found) - 1], self.tool_style.call_ending
        if not found:
            known = max(known, start, self.text.find(str(last.get("name")), start, high))
        # The last call's arguments come after `known`, and may spell a marker.
        ending = learned or self.style.ending
        spelled = len(ending.findall(str(last.get("arguments"))))
        marker = next(islice(ending.finditer(self.text, known, high), spelled, None), None)
        is_bounded = index + 1 in self.places.contents or not self._role(index + 1)
        if marker and (learned or is_bounded):
            return marker.span()
        # The marker may be the result's. A chat that stops at the call shows where that ends.
        shorter = self._prefix(index + 1, generate=False).rstrip()
        end, latest = len(shorter), marker.start() if marker else high
        if known < end <= latest and self.text.startswith(shorter):
            return end, end
        if marker and shorter:
            return marker.span()
        raise NotFound

    def _prefix(self, count: int, generate: bool) -> str:
        """The rendering of the chat's first messages, or "" if there is none."""
        self.prefix_renderings += 1
        if self.prefix_renderings > MAX_PREFIX_RENDERINGS:
            return ""
        changes = {"messages": self.request.messages[:count], "add_generation_prompt": generate}
        shorter = self.format_.variant(self.request, **changes)
        return shorter.text if shorter else ""
