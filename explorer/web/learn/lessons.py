"""The lessons in data/lessons/. Their figures are computed each time, and their claims checked."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup
from pydantic import BaseModel, ConfigDict

from explorer import worker
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Tokenization, readable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import remote_spec
from explorer.tools.chat import chat
from explorer.web.backend.visitors import Selection, Visitor
from explorer.web.core.templates import render
from explorer.worker import Task

FOLDER = Path(__file__).parents[2] / "data" / "lessons"


class Lesson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str
    question: str
    tokenizers: list[str]
    text: str
    # Switches, by the names that a share link uses.
    switches: dict[str, Any] = {}
    # A part of the text whose token in the first column is opened.
    inspect: str | None = None
    # Jinja templates and expressions. `notices` defines the functions that they may call.
    notice: list[str]
    claims: list[str] = []
    # What to try, as HTML. Here and in `notice`, the name of a control is in <em>.
    then: str
    # The parts of the page that hold those controls, which must then be in sight.
    needs: list[Literal["switches", "modes", "merges", "tabs"]] = []


@cache
def lessons() -> list[Lesson]:
    found = []
    for path in sorted(FOLDER.glob("*.toml")):
        with explained(f"{path.name} is not a valid lesson", "Compare it with the others."):
            found.append(Lesson(**tomllib.loads(path.read_text("utf-8-sig"))))
    return found


def notices(lesson: Lesson) -> list[Markup]:
    def tokenized(name: str, text: str | None) -> Tokenization:
        return worker.run(
            Task.QUERY, Tokenizer.tokenize, remote_spec(name), lesson.text if text is None else text
        )

    def pieces(name: str, text: str | None = None) -> list[str]:
        result = tokenized(name, text)
        spans = zip(result.starts, result.ends, strict=True)
        return [readable(result.source[start:end]) for start, end in spans if end > start]

    sandbox = SandboxedEnvironment(autoescape=True)
    sandbox.globals |= {
        "count": lambda name, text=None: len(tokenized(name, text)),
        "ids": lambda name, text=None: tokenized(name, text).ids.tolist(),
        "kinds": lambda name, text=None: tokenized(name, text).kind_counts,
        "dropped": lambda name, text=None: tokenized(name, text).dropped_bytes,
        "pieces": pieces,
        "cut": lambda name, text=None: Markup(
            render("core/parts.pieces", texts=pieces(name, text))
        ),
        "chat": lambda name: worker.run(
            Task.CHAT, chat, remote_spec(name), lesson.switches["messages"]
        ),
        "lines": lesson.text.split("\n"),
    }
    with explained("Its text has a mistake", "Correct the lesson's file."):
        for name in lesson.tokenizers:
            tokenized(name, "")
        for claim in lesson.claims:
            if not sandbox.compile_expression(claim)():
                raise ExplorerError(
                    f"It claims {claim}, which is false. Correct the lesson's file."
                )
        return [Markup(sandbox.from_string(notice).render()) for notice in lesson.notice]


class Numbered(Selection):
    number: int


def lesson(visitor: Visitor, request: Numbered) -> dict[str, Any]:
    """A lesson's HTML, and the text, columns and switches that it sets up."""
    every = lessons()
    number = min(max(request.number, 1), len(every))
    lesson, problem, shown = every[number - 1], None, []
    try:
        shown = notices(lesson)
    except ExplorerError as error:
        problem = str(error)
    place = {"number": number, "total": len(every)}
    html = render("learn/lesson", lesson=lesson, notices=shown, problem=problem, **place)
    before = lesson.text.partition(lesson.inspect)[0] if lesson.inspect else None
    setup = {"text": lesson.text, "tokenizers": lesson.tokenizers, **lesson.switches}
    offset = None if before is None else len(before.encode())
    return {**place, "html": html, "setup": setup, "needs": lesson.needs, "inspect": offset}


CALLS = [lesson]
