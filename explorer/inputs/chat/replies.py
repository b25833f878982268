"""Finds the replies in a rendered chat, for any format and with no table of models.

A reply runs from where the generation prompt ends through its end-of-turn marker:

    <|im_start|>assistant⏎Yes.<|im_end|>⏎
                          ^^^^^^^^^^^^^^

It is found in the one full rendering, since reasoning models' templates rewrite earlier turns.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from explorer.inputs.chat.format import ChatFormat
from explorer.inputs.chat.messages import Message, calls_of, texts_of
from explorer.inputs.chat.places import Places
from explorer.inputs.chat.request import Request
from explorer.inputs.chat.style import ATOM, MARKER, Style, style_of


class Reply(NamedTuple):
    """An assistant message's place, in characters. Its end-of-turn marker is `closing` to `end`."""

    message: int
    start: int
    closing: int
    end: int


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
    replies: list[Reply] = []
    for index in wanted:
        if index in places.dropped and index not in places.calls:
            continue
        reply = finder.reply(index, replies[-1].end if replies else 0)
        if reply:
            replies.append(reply)
        elif calls_of(request.messages[index]) or _has_text(request.messages[index]):
            return None
    return replies or None


def _has_text(message: Message) -> bool:
    return any(map(str.strip, texts_of(message)))


@dataclass
class ReplyFinder:
    text: str
    format_: ChatFormat
    request: Request
    places: Places
    style: Style

    def reply(self, index: int, low: int) -> Reply | None:
        """The reply at this index, which lies between `low` and the next located message."""
        contents, message = self.places.contents, self.request.messages[index]
        own, call = contents.get(index), self.places.calls.get(index)
        if _has_text(message) and not (own or calls_of(message)):
            return None
        known = max(own.end if own else 0, call or 0)
        later = (contents.get(n) for n in range(index + 1, len(self.request.messages)))
        floor = max(known, low)
        high = next((p.start for p in later if p and p.start >= floor), len(self.text))
        # Where a rewritten message starts is uncertain.
        latest = (own.start if own.whole else own.end) if own else high
        first = min(latest, call or high)
        before = contents.get(index - 1)
        if before and low <= before.end <= first:
            low = before.end
        start = self._start(index, low, first)
        if start is None:
            return None
        if calls_of(message) and call is None:
            name = str(calls_of(message)[-1].get("name"))
            known = max(known, self.text.find(name, start, high))
        return self._with_end(index, start, max(known, start), high)

    def _start(self, index: int, low: int, high: int) -> int | None:
        for header in self.style.headers:
            if (found := self.text.find(header, low, high)) >= 0:
                return found + len(header)
        # Whitespace at a header's edges may have been taken for the messages' own.
        for header in filter(str.strip, self.style.headers):
            if (found := self.text.find(header.strip(), low, high)) >= 0:
                end, blanks = found + len(header.strip()), header[len(header.rstrip()) :]
                return end + len(blanks) if self.text.startswith(blanks, end) else end
        # The reply follows a turn that is not the user's, or its header changes from turn to turn.
        prompt = self._rendered(index, generate=True)
        if prompt and self.text.startswith(prompt) and low <= len(prompt) <= high:
            return len(prompt)
        last = "".join(ATOM.findall(prompt.rstrip()[-100:])[-1:])
        if MARKER.fullmatch(last) and (found := self.text.find(last, low, high)) >= 0:
            return found + len(last)
        own = self.places.contents.get(index)
        return own.start if own and own.whole and own.start == high >= low else None

    def _with_end(self, index: int, start: int, known: int, high: int) -> Reply | None:
        calls, ending = calls_of(self.request.messages[index]), self.style.ending
        # The last call's arguments come after `known`, and may spell a marker.
        spelled = len(ending.findall(str(calls[-1].get("arguments")))) if calls else 0
        marker = next(islice(ending.finditer(self.text, known, high), spelled, None), None)
        if not calls:
            return Reply(index, start, *(marker.span() if marker else (known, known)))
        is_bounded = index + 1 in self.places.contents or index + 1 == len(self.request.messages)
        if not (marker and is_bounded):
            # A call may end in a marker of its own, which a chat that stops there shows.
            shorter = self._rendered(index + 1, generate=False).rstrip()
            end, latest = len(shorter), marker.start() if marker else high
            if known < end <= latest and self.text.startswith(shorter):
                return Reply(index, start, end, end)
        return Reply(index, start, *marker.span()) if marker else None

    def _rendered(self, count: int, generate: bool) -> str:
        changes = {"messages": self.request.messages[:count], "add_generation_prompt": generate}
        shorter = self.format_.variant(self.request, **changes)
        return shorter.text if shorter else ""
