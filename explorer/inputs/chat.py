"""Chat prompts, from a tokenizer's own template."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel, Field, ValidationError

from explorer import policy
from explorer.alarm import time_limit
from explorer.engines.engine import Role
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError, explained
from explorer.inputs.prompt import Prompt, Unsupported
from explorer.inputs.settings import Settings
from explorer.wording import plural

Messages = Sequence[Mapping[str, str]]
# This tag only marks the assistant's part for training.
GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


class Message(BaseModel):
    role: str
    content: str


class Conversation(BaseModel):
    messages: list[Message] = Field(max_length=200)
    generate: bool


def _refuse(message: str) -> NoReturn:
    raise ExplorerError(f"The template refuses these messages: {str(message)[:300]}")


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@lru_cache(maxsize=16)
def _compiled(template: str) -> jinja2.Template:
    # The settings and helpers that templates on the Hub are written for.
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals["raise_exception"] = _refuse
    sandbox.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
    plain = GENERATION_TAG.sub(lambda m: m[1] + ("endif" if m[2] else "if true") + m[3], template)
    try:
        return sandbox.from_string(plain)
    except jinja2.TemplateSyntaxError as error:
        raise ExplorerError(f"The template has a mistake on line {error.lineno}: {error}") from None


def render(template: str, messages: Messages, roles: Mapping[Role, str], generate: bool) -> str:
    """The sandbox limits neither time nor memory, so call this in a worker."""
    names = {f"{role}_token": name for role, name in roles.items()}
    parts, size, limit = [], 0, policy.current().prompt_bytes
    with (
        explained("The template failed", "Correct it, or restore the original."),
        time_limit("The template", policy.current().template_seconds),
    ):
        for part in _compiled(template).generate(
            messages=messages, add_generation_prompt=generate, tools=None, documents=None, **names
        ):
            size += len(part)
            policy.require_size("The template's output", size, limit, "Look for a runaway loop.")
            parts.append(part)
    return "".join(parts)


def chat_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    """`text` is a `Conversation` as JSON."""
    policy.require_size("The chat", len(text), policy.current().prompt_bytes, "Shorten it.")
    try:
        conversation = Conversation.model_validate_json(text)
    except ValidationError:
        raise ExplorerError("The chat cannot be read. Use at most 200 messages.") from None
    template = tokenizer.facts.template if settings.template is None else settings.template
    if not template:
        raise Unsupported("It has no chat template. Write one under Template, or try smollm2.")
    messages, bos_eos = (
        [message.model_dump() for message in conversation.messages],
        settings.bos_eos,
    )
    prompt = render(template, messages, tokenizer.facts.roles, conversation.generate)
    result = tokenizer.tokenize(prompt, "parse", bos_eos)
    own = sum(len(tokenizer.tokenize(message["content"], "parse")) for message in messages)
    cost = (
        f"The template costs {plural(len(result) - own, 'token')}; the messages alone are {own:,}."
    )
    warnings = []
    before = list(tokenizer.wrapping()[0])
    if before and result.ids[len(before) * bos_eos :][:1].tolist() == before[-1:]:
        warnings.append(
            "BOS is doubled: the template writes one, and the BOS/EOS switch adds another."
            if bos_eos
            else "The template writes BOS itself. Adding BOS when encoding would double it."
        )
    return Prompt(result, [cost], warnings)
