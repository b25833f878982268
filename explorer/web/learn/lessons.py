"""The page's calls that list the lessons, and open one."""

from itertools import groupby
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.model.files import has_torch
from explorer.web.backend.visitors import Visitor, spec_named
from explorer.web.core.templates import render
from explorer.web.learn.course import LessonFile, course
from explorer.web.learn.notes import Notes


def outline(visitor: Visitor) -> dict[str, Any]:
    """The Learn tab's HTML, and the lessons' numbers in teaching order."""
    files, mistakes = course(visitor.launch.lessons, visitor.launched)
    groups = [
        (group, [(_peers(file, files).index(file) + 1, file) for file in members])
        for group, members in groupby(files, lambda file: file.group)
    ]
    html = render("learn/outline", groups=groups, mistakes=mistakes)
    return {"html": html, "order": [file.number for file in files]}


def _peers(file: LessonFile, files: list[LessonFile]) -> list[LessonFile]:
    """The lessons among which one is counted: the teacher's, or the built-in ones."""
    return [one for one in files if one.path.parent == file.path.parent]


def lesson(visitor: Visitor, number: int, with_model: bool = False) -> dict[str, Any]:
    """A lesson's HTML, and the text, columns and switches that it sets up.

    A model may take seconds to start, so the page asks again for its notes, `with_model`.
    """
    launched = visitor.launched
    files, mistakes = course(visitor.launch.lessons, launched)
    order = [file.number for file in files]
    if number not in order:
        advice = " ".join(["Choose one in the Learn tab.", *mistakes])
        raise ExplorerError(f"There is no lesson {number} here. {advice}")
    at = order.index(number)
    file, lesson = files[at], files[at].lesson

    def spec(name: str) -> Spec:
        return spec_named(file.column(name, launched), launched)

    # With no torch there is nothing to wait for, and the refusal says what to install.
    notes, shown, problem = Notes(file, spec, with_model or not has_torch()), [], None
    try:
        shown = notes.rendered()
    except ExplorerError as error:
        problem = str(error)
    columns = {name: file.column(name, launched) for name in lesson.tokenizers}
    setup = {"text": lesson.text, "tokenizers": list(columns.values()), **lesson.switches}
    if isinstance(asked := setup.get("asked"), list):
        # With no model to run, its panel would only say what to install.
        setup["asked"] = [columns.get(str(name), name) for name in asked if has_torch()]
    peers = _peers(file, files)
    html = render(
        "learn/lesson",
        file=file,
        notes=shown,
        no_odds=notes.no_odds,
        problem=problem,
        place=f"{peers.index(file) + 1} of {len(peers)}",
        previous=order[at - 1] if at else None,
        next=order[at + 1] if order[at + 1 :] else None,
    )
    before = lesson.text.partition(lesson.inspect)[0] if lesson.inspect else None
    return {
        "number": file.number,
        "order": order,
        "html": html,
        "setup": setup,
        "places": {key: file.place(key) for key in lesson.switches},
        "needs": lesson.needs,
        "inspect": None if before is None else len(before.encode()),
        "lacksOdds": has_torch() and notes.no_odds is not None,
    }


CALLS = [outline, lesson]
