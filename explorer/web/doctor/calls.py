"""The page's call that compares two tokenizers."""

from dataclasses import replace
from functools import partial
from typing import Any

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding
from explorer.loading.spec import Spec
from explorer.tools.compare import compare
from explorer.web.backend.visitors import Selection, Visitor, edition_of
from explorer.web.core.templates import render
from explorer.web.doctor.detours import detour_for
from explorer.worker import Task


class TwoNames(Selection):
    old: str
    new: str


def start_comparison(visitor: Visitor, request: TwoNames) -> dict[str, Any]:
    if request.old == request.new:
        raise ExplorerError("That is one tokenizer twice. Choose two different ones.")
    old, new = (replace(visitor.spec(name), name=name) for name in (request.old, request.new))
    visitor.start("compare", partial(_comparison_html, old, new), "Loading both tokenizers")
    return {}


def _comparison_html(old: Spec, new: Spec) -> str:
    def side_by_side(finding: Finding) -> dict[str, Any]:
        return {**detour_for(finding, new.name, [old.name, new.name]), "showIds": True}

    report = worker.run(Task.COMPARE, partial(compare, old, new))
    shown = {"old": old, "new": new, "editions": [edition_of(old), edition_of(new)]}
    return render("doctor/comparison", report=report, detour=side_by_side, **shown)


CALLS = [start_comparison]
