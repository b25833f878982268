"""The page's call for a lesson."""

from typing import Any

from explorer.web.backend.visitors import Selection, Visitor
from explorer.web.learn import lessons


class Numbered(Selection):
    number: int


def lesson(visitor: Visitor, request: Numbered) -> dict[str, Any]:
    return lessons.opened(request.number)


CALLS = [lesson]
