"""Chat prompts, from a tokenizer's own template."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from explorer import policy
from explorer.analysis.findings import plural
from explorer.analysis.sheet import Sheet
from explorer.analysis.text_checks import double_bos
from explorer.backends.engine import Role
from explorer.backends.tokenizer import Tokenizer
from explorer.errors import ExplorerError, explained

Messages = Sequence[Mapping[str, str]]
# This tag only marks the assistant's part for training.
GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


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
    with explained("The template failed", "Correct it, or restore the original."):
        for part in _compiled(template).generate(
            messages=messages, add_generation_prompt=generate, tools=None, documents=None, **names
        ):
            size += len(part)
            policy.require_size("The template's output", size, limit, "Look for a runaway loop.")
            parts.append(part)
    return "".join(parts)


def chat_sheet(tokenizer: Tokenizer, prompt: str, messages: Messages, bos_eos: bool) -> Sheet:
    result = tokenizer.tokenize(prompt, "parse", bos_eos)
    own = sum(len(tokenizer.tokenize(message["content"], "parse")) for message in messages)
    cost = (
        f"The template costs {plural(len(result) - own, 'token')}; the messages alone are {own:,}."
    )
    warnings = []
    if any(double_bos(tokenizer, result if bos_eos else tokenizer.tokenize(prompt, "parse", True))):
        warnings.append(
            "BOS is doubled: the template writes one, and the BOS/EOS switch adds another."
            if bos_eos
            else "The template writes BOS itself. Adding BOS when encoding would double it."
        )
    return Sheet(result, [cost], warnings)
