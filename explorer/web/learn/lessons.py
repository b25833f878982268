"""The page's calls that list the lessons, and open one."""

from typing import Any

from explorer.core.errors import ExplorerError
from explorer.loading.recipes.recipe import line_of
from explorer.model.files import has_torch
from explorer.web.backend.visitors import Visitor
from explorer.web.core.templates import render
from explorer.web.learn.course import course
from explorer.web.learn.notes import Notes


def outline(visitor: Visitor) -> dict[str, Any]:
    """The Learn tab's HTML, and the lessons' numbers in teaching order."""
    files, mistakes = course(visitor.launch.lessons, visitor.launched)
    html = render("learn/parts.outline", files=files, mistakes=mistakes)
    return {"html": html, "order": [file.number for file in files]}


def lesson(visitor: Visitor, number: int, with_model: bool = False) -> dict[str, Any]:
    """A lesson's HTML, and the text, columns and switches that it sets up.

    A model may take seconds to start, so the page asks again for its notes, `with_model`.
    """
    files, mistakes = course(visitor.launch.lessons, visitor.launched)
    by_number = {file.number: file for file in files}
    if not (file := by_number.get(number)):
        advice = " ".join(["Choose one in the Learn tab.", *mistakes])
        raise ExplorerError(f"There is no lesson {number} here. {advice}")
    lesson, notes = file.lesson, Notes(file, visitor.launched, with_model)
    try:
        shown, problem = notes.rendered(), None
    except ExplorerError as error:
        shown, problem = [], str(error)
    html = render("learn/parts.lesson", file=file, files=files, notes=shown, problem=problem,
                  no_odds=notes.no_odds)  # fmt: skip
    columns = {name: file.column(name, visitor.launched) for name in lesson.tokenizers}
    setup = {"text": lesson.text, "tokenizers": list(columns.values()), **lesson.switches}
    if isinstance(asked := setup.get("asked"), list):
        # With no model to run, its panel would only say what to install.
        setup["asked"] = [columns.get(str(name), name) for name in asked if has_torch()]
    return {
        "number": number,
        "order": list(by_number),
        "html": html,
        "setup": setup,
        "file": file.path.name,
        "lines": {key: line_of(file.source, "switches", key) for key in lesson.switches},
        "needs": lesson.needs,
        "inspect": lesson.text.encode().find(lesson.inspect.encode()) if lesson.inspect else None,
        "lacksOdds": notes.no_odds is not None,
    }


CALLS = [outline, lesson]
