"""The Doctor tab: a card of checks for each tokenizer, and the comparison of two."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from explorer import worker
from explorer.checks import all_checks
from explorer.checks.tokenizer import embeddings
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, Report
from explorer.drawing.plots import colours
from explorer.loading.spec import Spec
from explorer.model.judge import Weights
from explorer.tools.compare import compare
from explorer.web.backend.visitors import Visitor, edition_of
from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.weights import loaded
from explorer.worker import Task

NOT_LOADED = "No weights are loaded. To load a model's weights, open Vocabulary."
_reports: LRUCache[object, Report] = LRUCache(64)
_lock = threading.Lock()


def checked(spec: Spec, name: str, weights: Weights | None) -> Report:
    if spec.is_live or weights is not None:  # Either may have changed.
        return worker.run(Task.CHECK, all_checks.check, spec, None, False, weights)
    if (report := _cached(spec, name)).broken:
        with _lock:  # A check that timed out may work next time.
            _reports.pop(hashkey(spec, name), None)
    return report


@cached(_reports, lock=_lock)
def _cached(spec: Spec, name: str) -> Report:
    """A tokenizer's report. `name` is in the cache's key, as the findings quote it."""
    report = worker.run(Task.CHECK, all_checks.check, spec)
    if "untrained-token" in report.unchecked and (spec.base or spec).source != "path":
        for code in embeddings.CHECKS:  # The reason given names a flag, which the page lacks.
            report.skip(code, NOT_LOADED, applies=True)
    return report


def cards(visitor: Visitor, names: list[str]) -> Iterator[str]:
    """The tab's HTML, again as each report comes in."""
    # Whoever brought a tokenizer of their own has come for that one.
    order = sorted(names, key=lambda name: name not in {**visitor.own, **visitor.launched})
    reports: dict[str, Report | str | None] = dict.fromkeys(order)
    detours = {name: partial(detour_for, name=name, columns=names) for name in names}
    specs: dict[str, Spec] = {}
    shown = {"reports": reports, "colours": colours(names), "detours": detours, "specs": specs}
    draw = partial(render, "doctor/doctor", edition_of=edition_of, **shown)
    for name in order:
        yield draw()
        try:
            spec = specs[name] = visitor.spec(name)
            work = partial(checked, spec, name, loaded.of(visitor, spec))
            reports[name] = visitor.start("doctor", work).result()
        except ExplorerError as error:
            reports[name] = str(error)
    yield draw()


def build(bridge: Bridge) -> None:
    html(render("doctor/intro"))
    shown = html()

    def reports_on(selection: str) -> Iterator[str]:
        yield from cards(*bridge.read(selection))

    bridge.on(bridge.shown("doctor"), reports_on, [], [shown])


def start_comparison(visitor: Visitor, old: str, new: str) -> None:
    if old == new:
        raise ExplorerError("That is one tokenizer twice. Choose two different ones.")
    specs = (replace(visitor.spec(name), name=name) for name in (old, new))
    visitor.start("compare", partial(_comparison_html, *specs), "Loading both tokenizers")


def _comparison_html(old: Spec, new: Spec) -> str:
    def side_by_side(finding: Finding) -> dict[str, Any]:
        return {**detour_for(finding, new.name, [old.name, new.name]), "showIds": True}

    report = worker.run(Task.COMPARE, partial(compare, old, new))
    shown = {"old": old, "new": new, "editions": [edition_of(old), edition_of(new)]}
    return render("doctor/comparison", report=report, detour=side_by_side, **shown)


def detour_for(finding: Finding, name: str, columns: Sequence[str]) -> dict[str, Any]:
    """Explore's state for a finding about `name`. Every switch is set, so none can hide it."""
    opens = finding.opens
    shown: dict[str, Any] = {
        "tokenizers": [column.replace("{}", name) for column in opens.columns] or list(columns),
        "bosEos": opens.bos_eos,
        "specials": opens.specials or "",
        "whitespace": True,
        "differences": False,
    }
    if opens.show_ids:
        shown["showIds"] = True
    if not opens.messages:
        return {**shown, "text": finding.example}
    shown |= {"mode": "chat", "maxLength": ""}
    if all(map(_is_plain, opens.messages)) and '"tools"' not in finding.example:
        return {**shown, "chatForm": "list", "messages": opens.messages, "generate": opens.generate}
    return {**shown, "chatForm": "json", "request": finding.example, "generate": opens.generate}


def _is_plain(message: Mapping[str, Any]) -> bool:
    return set(message) == {"role", "content"} and isinstance(message["content"], str)


CALLS = [start_comparison]
