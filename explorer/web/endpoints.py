"""The HTTP API: four named Gradio endpoints, under the page's limits."""

import inspect
import json
import re
import threading
import uuid
from collections.abc import Callable
from functools import wraps
from typing import Any

import gradio as gr
from cachetools import TTLCache
from gradio.block_function import BlockFunction
from gradio.context import LocalContext
from gradio.events import api
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from explorer.core.errors import ExplorerError, reporting_bugs
from explorer.runtime import policy
from explorer.web.backend import api_answers as answers
from explorer.web.backend.visitors import Visitors

TICKET = re.compile(rb'"(explorer-ticket-[0-9a-f]{32})"')
REPLY_ROUTES = re.compile(r"/gradio_api/(call/|run/|api/|queue/data)")
EXPIRED = b'{"error": "This reply was not fetched in time. Make the call again."}'
SECONDS = 600

_replies: TTLCache[bytes, bytes] = TTLCache(
    policy.current().held_bytes // 2, SECONDS, getsizeof=len
)
_lock = threading.Lock()


def add(blocks: gr.Blocks, visitors: Visitors) -> None:
    def tokenize(
        text: str,
        tokenizer: str = "gpt2",
        specials: str | None = None,
        bos_eos: bool = False,
        ids_only: bool = False,
    ) -> bytes:
        """Cut a text into tokens. Gives count, ids, pieces, starts, ends, kinds, gaps and lossy."""
        spec = visitors.spec(tokenizer)
        return answers.answer(answers.tokenize, spec, text, specials or None, bos_eos, ids_only)

    def decode(ids: list[int] | str, tokenizer: str = "gpt2", skip_special: bool = False) -> bytes:
        """Turn ids into text. They may be a list, or a string as a log prints them."""
        text = ids if isinstance(ids, str) else json.dumps(ids)
        return answers.answer(answers.decode, visitors.spec(tokenizer), text, skip_special)

    def count(texts: dict[str, str], tokenizers: list[str]) -> bytes:
        """Count tokens in texts, given by name. Gives rows, as explorer.count does, and skipped."""
        return answers.count(texts, tokenizers, visitors.spec)

    def check(tokenizer: str, text: str | None = None, bos_eos: bool = False) -> bytes:
        """Check a tokenizer. Gives findings, and the checks that passed or were skipped."""
        return answers.answer(answers.check, visitors.spec(tokenizer), text, bos_eos)

    for function in (tokenize, decode, count, check):
        endpoint = _endpoint(function, gives=str if function is decode else dict[str, Any])
        api(endpoint, api_name=function.__name__, concurrency_limit=2, concurrency_id="api")
    _fill_in_defaults(blocks)


def _fill_in_defaults(blocks: gr.Blocks) -> None:
    """Fills in omitted arguments, which Gradio refuses over plain HTTP even with a default."""
    validate = blocks.validate_inputs

    def fill_and_validate(block_fn: BlockFunction, inputs: list[Any]) -> None:
        if block_fn.fn and block_fn.api_visibility == "public":
            left_out = list(inspect.signature(block_fn.fn).parameters.values())[len(inputs) :]
            inputs += [None if one.default is one.empty else one.default for one in left_out]
        validate(block_fn, inputs)

    blocks.validate_inputs = fill_and_validate  # type: ignore[method-assign]


def _endpoint(function: Callable[..., bytes], gives: type) -> Callable[..., str]:
    """Wraps a function that returns JSON bytes as an endpoint whose result has type `gives`."""
    signature = inspect.signature(function)

    @wraps(function)
    def endpoint(*values: object) -> str:
        _forget_session()
        try:
            with reporting_bugs():
                for parameter, value in zip(signature.parameters.values(), values, strict=False):
                    _require_type(parameter, value)
                return ticket_for(function(*values))
        except ExplorerError as error:
            raise gr.Error(str(error), print_exception=False) from None

    endpoint.__annotations__ = {**function.__annotations__, "return": gives}
    return endpoint


def _require_type(parameter: inspect.Parameter, value: object) -> None:
    """Validates an argument, since Gradio would pass on the string "false" for a bool."""
    wanted = parameter.annotation
    if wanted is bool and value in (None, 0, 1):
        return
    if parameter.name == "ids" and isinstance(value, list):
        return  # Rows of ids are read too, and the reader names what is wrong in them.
    try:
        TypeAdapter(wanted).validate_python(value, strict=True)
    except ValidationError:
        raise ExplorerError(
            f"{parameter.name} is not valid: it is {type(value).__name__}. "
            f"Give {inspect.formatannotation(wanted)}."
        ) from None


def _forget_session() -> None:
    """Drops this call's session, as Gradio keeps the arguments of its last 10,000 callers."""
    blocks, request = LocalContext.blocks.get(), LocalContext.request.get()
    if blocks and request and request.session_hash:
        blocks.state_holder.session_data.pop(request.session_hash, None)
        blocks.state_holder.time_last_used.pop(request.session_hash, None)


def ticket_for(reply: bytes) -> str:
    """A short stand-in for a reply, which `RedeemTickets` swaps back as the response leaves.

    Gradio walks every item of a reply on the event loop, several times: for 5 MB of tokens,
    nobody else would be served for seconds.
    """
    ticket = f"explorer-ticket-{uuid.uuid4().hex}"
    with _lock:
        _replies[ticket.encode()] = reply
    return ticket


def _redeemed(match: re.Match[bytes]) -> bytes:
    with _lock:
        return _replies.pop(match[1], EXPIRED)


class RedeemTickets:
    """Middleware that swaps each ticket for its reply. Gradio never cuts a ticket in two."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def redeeming(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif message["type"] == "http.response.body":
                message["body"] = TICKET.sub(_redeemed, message.get("body", b""))
            await send(message)

        is_reply = scope["type"] == "http" and REPLY_ROUTES.search(scope["path"])
        await self._app(scope, receive, redeeming if is_reply else send)
