"""The HTTP API: four named Gradio endpoints, under the page's limits."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction
from gradio.context import LocalContext
from gradio.events import api
from pydantic import TypeAdapter, ValidationError

from explorer.core.errors import ExplorerError, reporting_bugs
from explorer.web.backend import endpoints
from explorer.web.backend.tickets import ticket_for
from explorer.web.backend.visitors import Visitors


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
        return endpoints.answer(endpoints.tokenize, spec, text, specials or None, bos_eos, ids_only)

    def decode(ids: list[int] | str, tokenizer: str = "gpt2", skip_special: bool = False) -> bytes:
        """Turn ids into text. They may be a list, or a string as a log prints them."""
        text = ids if isinstance(ids, str) else json.dumps(ids)
        return endpoints.answer(endpoints.decode, visitors.spec(tokenizer), text, skip_special)

    def count(texts: dict[str, str], tokenizers: list[str]) -> bytes:
        """Count tokens in texts, given by name. Gives rows, as explorer.count does, and skipped."""
        return endpoints.count(texts, tokenizers, visitors.spec)

    def check(tokenizer: str, text: str | None = None, bos_eos: bool = False) -> bytes:
        """Check a tokenizer. Gives findings, and the checks that passed or were skipped."""
        return endpoints.answer(endpoints.check, visitors.spec(tokenizer), text, bos_eos)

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
    """Validates an argument, since Gradio would pass on the string "false" for a switch."""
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
