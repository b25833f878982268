"""How a chat format opens and closes a reply, learned by rendering a few tiny chats."""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from explorer.core.sequences import common_prefix_length
from explorer.engines.special_names import POSSIBLE
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.chat.format import ChatFormat
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.probe_chats import CALL, TOOL, WITH_A_CALL
from explorer.prompts.chat.request import Request

# A marker, a word or one character: a common prefix never ends inside one of these.
ATOM = re.compile(rf"{POSSIBLE.pattern}|\w+|.", re.S)
MARKER = re.compile(rf"\s*({POSSIBLE.pattern})")
LAST_MARKER = re.compile(rf"(?:{POSSIBLE.pattern})\s*\Z")
CONTENTS = ("70011", "70022", "70033", "70044")
SYSTEM = {"role": "system", "content": "Be brief."}
TURNS = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(CONTENTS)]


class Style(NamedTuple):
    # The header of a reply, if every chat ends in it though no generation prompt was asked for.
    unasked_prompt: str
    # What a reply may come after, the likeliest first.
    headers: Sequence[str]
    # Matches whatever ends a reply.
    ending: re.Pattern[str]


class ToolStyle(NamedTuple):
    # Matches whatever ends a reply that calls tools. None if no marker does.
    call_ending: re.Pattern[str] | None = None
    # What a reply may come after when it follows a tool's result, the likeliest first.
    after_result: Sequence[str] = ()


def style_of(format_: ChatFormat, request: Request) -> Style | None:
    """The format's style under this request's variables. None if it cannot render a plain chat."""
    return _learn(format_.tokenizer, format_, _variables(format_, request))


def tool_style_of(format_: ChatFormat, request: Request) -> ToolStyle:
    return _learn_tools(format_.tokenizer, format_, _variables(format_, request))


def _variables(format_: ChatFormat, request: Request) -> str:
    """The variables that the format reads, as JSON text, which can be a cache key."""
    variables = {key: value for key, value in request.others.items() if key in format_.reads}
    variables |= request.variables
    variables.pop("continue_final_message", None)
    return json.dumps(variables, default=str) if variables else "{}"


def _variants(turns: list[Message]) -> list[list[Message]]:
    """A probe chat in each form that a template may require: with a system message, or in parts."""
    return [turns, [SYSTEM, *turns], list(map(_in_parts, turns))]


@cached_on_engine
def _learn(_: Tokenizer, format_: ChatFormat, variables: str) -> Style | None:
    for turns in _variants(TURNS):
        if style := _style(format_, Request(turns, variables=json.loads(variables))):
            return style
    return None


@cached_on_engine
def _learn_tools(tokenizer: Tokenizer, format_: ChatFormat, variables: str) -> ToolStyle:
    style, arguments = _learn(tokenizer, format_, variables), {"thing": CONTENTS[1]}
    assert style
    # Some templates take a call's arguments as an object, and others as JSON text.
    for form in (arguments, json.dumps(arguments)):
        call = {**CALL, "function": {"name": "look_at", "arguments": form}}
        calling, result = {**WITH_A_CALL[1], "tool_calls": [call]}, WITH_A_CALL[2]
        for turns in _variants([TURNS[0], calling, {**result, "content": CONTENTS[2]}, TURNS[3]]):
            request = Request(turns, [TOOL], variables=json.loads(variables))
            if tool_style := _tool_style(format_, request, style.ending):
                return tool_style
    return ToolStyle()


def _in_parts(message: Message) -> Message:
    return {**message, "content": [{"type": "text", "text": message["content"]}]}


def _gaps(format_: ChatFormat, request: Request, turns: int, generate: bool = False) -> list[str]:
    """The text that the format writes after each message, in a probe chat cut to `turns`."""
    messages = request.messages[: len(request.messages) - len(TURNS) + turns]
    rendering = format_.variant(request, messages=messages, add_generation_prompt=generate)
    return re.split("|".join(CONTENTS), rendering.text)[1:] if rendering else []


def _style(format_: ChatFormat, request: Request) -> Style | None:
    gaps = partial(_gaps, format_, request)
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
    closings, unasked = [_common_atoms(between, tail)], ""
    # What follows a last reply may open another: it then starts as the assistant's header does.
    after = set(ATOM.findall(tail.removeprefix(closings[0]).strip())[:1])
    if asked == prompted and after & set(ATOM.findall(lead_in)) - set(ATOM.findall(between)):
        closings = [_without_header(closings[0], format_.render(request).text)]
        unasked = tail.removeprefix(closings[0])
        headers = [unasked, *headers]
    elif not closings[0].strip():  # The last reply ends in a way of its own.
        marker = MARKER.match(between)
        closings = [tail, marker[1] if marker and marker[1] in user_closing else ""]
    endings = {_through_stop(closing, format_.stops).strip() for closing in closings}
    longest_first = sorted(filter(None, endings.union(format_.stops)), key=len, reverse=True)
    ending = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
    return Style(unasked, list(filter(None, headers)), ending)


def _without_header(shared: str, chat: str) -> str:
    """The text that ends every turn, without the start of the next turn's header."""
    first = min(POSSIBLE.findall(shared), key=chat.find, default="")
    return shared[: shared.index(first)] or shared


def _tool_style(format_: ChatFormat, request: Request, ending: re.Pattern[str]) -> ToolStyle | None:
    gaps = partial(_gaps, format_, request)
    called, prompted, whole = gaps(2), gaps(3, generate=True), gaps(4)
    if not (called and prompted and len(whole) == len(TURNS)):  # It refuses or drops something.
        return None
    lead_in = _common_atoms(prompted[-1], whole[2])
    markers = re.findall(rf"(?:{POSSIBLE.pattern})\s*", lead_in)
    after_result = markers[::-1] if LAST_MARKER.search(lead_in) else [lead_in]
    closing, call_ending = _common_atoms(called[-1], whole[1]), None
    if ending.search(closing):
        call_ending = ending
    elif own := LAST_MARKER.search(closing):
        usual = ending.pattern
        call_ending = re.compile(rf"{re.escape(own[0].strip())}(?:\s*(?:{usual}))?|{usual}")
    return ToolStyle(call_ending, list(filter(str.strip, after_result)))


def _common_atoms(a: str, b: str) -> str:
    atoms = ATOM.findall(a)
    return "".join(atoms[: common_prefix_length(atoms, ATOM.findall(b))])


def _through_stop(closing: str, stops: Sequence[str]) -> str:
    ends = [closing.index(stop) + len(stop) for stop in stops if stop in closing]
    return closing[: min(ends, default=None)]
