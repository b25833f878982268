"""How a chat format opens and closes a reply, learned by rendering a few tiny chats."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from explorer.engines.special_names import POSSIBLE
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat.format import ChatFormat
from explorer.inputs.chat.messages import Message
from explorer.inputs.chat.request import Request
from explorer.inputs.engine_cache import cached_on_engine
from explorer.sequences import common_prefix_length

# A marker, a word or one character: a common prefix never ends inside one of these.
ATOM = re.compile(rf"{POSSIBLE.pattern}|\w+|.", re.S)
MARKER = re.compile(rf"\s*({POSSIBLE.pattern})")
CONTENTS = ("70011", "70022", "70033", "70044")
SYSTEM = {"role": "system", "content": "Be brief."}
TURNS = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(CONTENTS)]


class Style(NamedTuple):
    # What `add_generation_prompt` writes after the user's turn.
    generation_prompt: str
    # What a reply may come after, the likeliest first.
    headers: Sequence[str]
    # Matches whatever ends a reply.
    ending: re.Pattern[str]


def style_of(format_: ChatFormat, request: Request) -> Style | None:
    """The format's style under this request's variables. None if it cannot render a plain chat."""
    variables = {key: value for key, value in request.others.items() if key in format_.reads}
    variables |= request.variables
    variables.pop("continue_final_message", None)
    return _learn(format_.tokenizer, format_, json.dumps(variables, default=str))


@cached_on_engine
def _learn(_: Tokenizer, format_: ChatFormat, variables: str) -> Style | None:
    # A template may insist on a system message, or on content in parts.
    for turns in (TURNS, [SYSTEM, *TURNS], list(map(_in_parts, TURNS))):
        with suppress(ExplorerError):
            if style := _style(format_, Request(turns, variables=json.loads(variables))):
                return style
    return None


def _in_parts(message: Message) -> Message:
    return {**message, "content": [{"type": "text", "text": message["content"]}]}


def _style(format_: ChatFormat, request: Request) -> Style | None:
    def gaps(turns: int, generate: bool = False) -> list[str]:
        """The text that the format writes after each message."""
        messages = request.messages[: len(request.messages) - len(TURNS) + turns]
        text = format_.render(replace(request, messages=messages, add_generation_prompt=generate))
        return re.split("|".join(CONTENTS), text.text)[1:]

    asked, prompted, whole = gaps(1), gaps(1, generate=True), gaps(4)
    if not (asked and prompted and len(whole) >= 2):
        return None
    lead_in, between, tail = whole[0], whole[-3] if len(whole) >= 4 else whole[-1], whole[-1]
    user_closing = _common_atoms(asked[-1], prompted[-1])
    generation_prompt = prompted[-1].removeprefix(user_closing)
    header = lead_in.removeprefix(_common_atoms(lead_in, user_closing))
    headers = [generation_prompt, header]
    if not "".join(headers).strip():  # As in "[INST] Hi [/INST]", where the user's turn prompts.
        headers = [prompted[-1] if prompted[-1].strip() else lead_in]
    closings = [_common_atoms(between, tail)]
    if not closings[0].strip():  # The last reply ends in a way of its own.
        marker = MARKER.match(between)
        closings = [tail, marker[1] if marker and marker[1] in user_closing else ""]
    endings = {_through_stop(closing, format_.stops).strip() for closing in closings}
    longest_first = sorted(filter(None, endings.union(format_.stops)), key=len, reverse=True)
    ending = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
    return Style(generation_prompt, list(filter(None, headers)), ending)


def _common_atoms(a: str, b: str) -> str:
    atoms = ATOM.findall(a)
    return "".join(atoms[: common_prefix_length(atoms, ATOM.findall(b))])


def _through_stop(closing: str, stops: Sequence[str]) -> str:
    ends = [closing.index(stop) + len(stop) for stop in stops if stop in closing]
    return closing[: min(ends, default=None)]
