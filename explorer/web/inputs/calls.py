"""The page's calls about chats and the other inputs."""

import ast
import json
import warnings
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import without_surrogates
from explorer.prompts import fim
from explorer.runtime import policy
from explorer.web.backend.visitors import Name, Visitor
from explorer.worker import Task

Templates = Annotated[dict[Name, str], Field(max_length=100)]
PastedString = Annotated[str, Field(max_length=policy.LOCAL.prompt_bytes)]


def set_templates(visitor: Visitor, templates: Templates) -> None:
    size, limit = sum(map(len, templates.values())), policy.current().prompt_bytes
    policy.require_size("The edited chat template", size, limit, "Shorten it, or restore it.")
    visitor.templates = templates


def template(visitor: Visitor, name: Name) -> dict[str, Any]:
    """A column's own chat template, and its others by name. A model server's cannot be edited."""
    facts = visitor.facts(name)
    return {"text": facts.template or "", "named": dict(facts.templates), "server": facts.server}


def markers(visitor: Visitor, tokenizers: list[str]) -> dict[str, Any]:
    """The sets of fill-in-the-middle markers of each column that has a choice."""
    choices: list[fim.FimMarkers] = []
    for name in tokenizers:
        with suppress(ExplorerError):  # Its column says what is wrong.
            spec = visitor.spec(name)
            visitor.loading(spec).result()
            sets = worker.run(Task.QUERY, fim.marker_sets, spec)
            choices += sets if len(sets) > 1 else []
    return {"sets": list(dict.fromkeys(choices))}


def unescaped(visitor: Visitor, text: PastedString) -> dict[str, str]:
    r"""The text that a string such as "a\nb" stands for, with or without its quotes."""
    text = text.strip("\r\n")
    is_quoted = len(bare := text.strip()) > 1 and bare[0] == bare[-1] and bare[0] in "\"'"
    literal = bare if is_quoted else f'"{text}"'
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
                value = read(literal)
            if isinstance(value, str):
                return {"text": without_surrogates(value)[0]}
    raise ExplorerError("This is not one string as JSON or Python writes it. Check its quotes.")


CALLS = [set_templates, template, markers, unescaped]
