"""The Doctor tab: every check, on each chosen tokenizer."""

from collections.abc import Iterator
from functools import lru_cache

from explorer import policy, worker
from explorer.doctor import examine
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.web.core.bridge import Bridge, colours, html
from explorer.web.core.templates import render


@lru_cache(maxsize=64)
def _report(spec: Spec) -> examine.Report:
    return worker.run(examine.check, spec, deadline=3 * policy.current().deadline())


def build(bridge: Bridge) -> None:
    cards = html()

    def reports_on(selection: str) -> Iterator[str]:
        visitor, names = bridge.read(selection)
        # Whoever brought a tokenizer of their own has come for that one.
        order = sorted(names, key=lambda name: name not in {**visitor.own, **visitor.launched})
        reports: dict[str, examine.Report | str | None] = dict.fromkeys(order)
        for name in order:
            yield render("doctor/doctor", reports=reports, colours=colours(names))
            try:
                reports[name] = _report(visitor.spec(name))
            except ExplorerError as error:
                reports[name] = str(error)
        yield render("doctor/doctor", reports=reports, colours=colours(names))

    bridge.on(bridge.shown("doctor"), reports_on, [], [cards])
