"""The Doctor tab: a card for each tokenizer, with every check of it."""

from collections.abc import Iterator
from functools import lru_cache, partial

from explorer import worker
from explorer.doctor import all_checks
from explorer.drawing.plots import colours
from explorer.errors import ExplorerError
from explorer.findings import Report
from explorer.loading.spec import Spec
from explorer.server.visitors import Visitor
from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.doctor.detours import detour_for
from explorer.worker import Task


@lru_cache(maxsize=64)
def checked(spec: Spec, name: str) -> Report:
    """A cached report. Findings quote `name`, and specs are equal whatever their names."""
    return worker.run(Task.CHECK, all_checks.check, spec)


def cards(visitor: Visitor, names: list[str]) -> Iterator[str]:
    """The tab's HTML, anew as each report comes in."""
    # Whoever brought a tokenizer of their own has come for that one.
    order = sorted(names, key=lambda name: name not in {**visitor.own, **visitor.launched})
    reports: dict[str, Report | str | None] = dict.fromkeys(order)
    detours = {name: partial(detour_for, name=name, columns=names) for name in names}
    draw = partial(
        render, "doctor/doctor", reports=reports, colours=colours(names), detours=detours
    )
    for name in order:
        yield draw()
        try:
            job = visitor.start("doctor", partial(checked, visitor.spec(name), name))
            reports[name] = job.result()
        except ExplorerError as error:
            reports[name] = str(error)
    yield draw()


def build(bridge: Bridge) -> None:
    html(render("doctor/intro"))
    shown = html()

    def reports_on(selection: str) -> Iterator[str]:
        yield from cards(*bridge.read(selection))

    bridge.on(bridge.shown("doctor"), reports_on, [], [shown])
