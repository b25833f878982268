"""The Doctor tab: every check, on each chosen tokenizer."""

from collections.abc import Iterator
from functools import lru_cache

from explorer import policy, worker
from explorer.analysis import doctor
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.ui.fragments import render
from explorer.ui.tabs.shared import Bridge, colours, html


@lru_cache(maxsize=64)
def _report(spec: Spec) -> doctor.Report:
    return worker.run(doctor.check, spec, deadline=3 * policy.current().deadline())


def build(bridge: Bridge) -> None:
    cards = html()

    def examine(selection: str) -> Iterator[str]:
        visitor, names = bridge.read(selection)
        # Whoever brought a tokenizer of their own has come for that one.
        order = sorted(names, key=lambda name: name not in {**visitor.own, **visitor.launched})
        reports: dict[str, doctor.Report | str | None] = dict.fromkeys(order)
        for name in order:
            yield render("doctor", reports=reports, colours=colours(names))
            try:
                reports[name] = _report(visitor.spec(name))
            except ExplorerError as error:
                reports[name] = str(error)
        yield render("doctor", reports=reports, colours=colours(names))

    bridge.on(bridge.shown("doctor"), examine, [], [cards])
