"""The Doctor tab."""

from collections.abc import Iterator

from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.doctor.cards import cards


def build(bridge: Bridge) -> None:
    html(render("doctor/intro"))
    shown = html()

    def reports_on(selection: str) -> Iterator[str]:
        yield from cards(*bridge.read(selection))

    bridge.on(bridge.shown("doctor"), reports_on, [], [shown])
