"""Runs the Vocabulary tab's search, and draws its table and charts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from explorer import worker
from explorer.drawing.plots import PALETTE, styled
from explorer.loading.spec import Spec
from explorer.model.judge import STATES, Weights
from explorer.tools import vocabulary_search
from explorer.web.backend.visitors import edition_of
from explorer.web.core.templates import render
from explorer.worker import Task

ANY = "any"
ALL, SHARED, ONLY_THIS, ONLY_OTHER = "all", "shared", "only in this one", "only in the other"
PARTS = ALL, SHARED, ONLY_THIS, ONLY_OTHER
ORDERS = BY_ID, LONGEST_FIRST, LEAST_TRAINED = (
    "best match, then id",
    "longest first",
    "least trained first",
)
LONGEST_NEEDLE = 1000
LONGEST_BAR = 24
BARS = 60
COLOURS = {"never": PALETTE[4], "barely": PALETTE[1], "trained": "#8a93a3"}


@dataclass(frozen=True)
class Form:
    """The controls' values. An emptied number is None, and pages count from 1."""

    name: str
    needle: str = ""
    by: vocabulary_search.SearchBy = "text"
    other: str | None = None
    part: str = ALL
    kind: str = ANY
    script: str = ANY
    shortest: int | None = None
    longest: int | None = None
    state: str = ANY
    order: str = BY_ID
    page: int | None = 1

    def after(self, earlier: "Form | None") -> "Form":
        """This form, on page 1 if it is another search than `earlier`."""
        same_search = earlier is not None and replace(earlier, page=self.page) == self
        return self if same_search else replace(self, page=1)


class Overlap(NamedTuple):
    shared: int
    # For each of the two: its name, and how many tokens it alone has.
    only: list[tuple[str, int]]


class Found(NamedTuple):
    # The tokenizer whose tokens are listed.
    name: str
    results: vocabulary_search.Results
    overlap: Overlap | None
    weights: Weights | None
    # The edition of each tokenizer that was read, by name.
    editions: dict[str, str]

    def html(self) -> str:
        return render("vocabulary/vocabulary", **self._asdict())

    def charts(self, colour: str) -> list[go.Figure]:
        lengths: Counter[str] = Counter()
        for length, count in self.results.lengths.items():
            lengths[str(length) if length < LONGEST_BAR else f"{LONGEST_BAR}+"] += count
        judged = [_distances(self.weights)] if self.weights and self.weights.group else []
        return [
            *judged,
            _bars(lengths, "Tokens by length in bytes", colour),
            _bars(self.results.scripts, "Tokens by script", colour),
        ]


def find(form: Form, spec_of: Callable[[str], Spec], weights: Weights | None = None) -> Found:
    """Runs the form's search. `weights` are those of its first tokenizer, if loaded."""
    specs = {name: spec_of(name) for name in (form.name, form.other) if name is not None}
    listed, overlap, others = form.name, None, None
    if form.other is not None:
        these = worker.run(Task.QUERY, vocabulary_search.keys, specs[form.name])
        those = worker.run(Task.QUERY, vocabulary_search.keys, specs[form.other])
        shared = len(these & those)
        only = [(form.name, len(these) - shared), (form.other, len(those) - shared)]
        overlap = Overlap(shared, only)
        if form.part == ONLY_OTHER:
            listed, others, weights = form.other, these, None
        elif form.part != ALL:
            others = those
    states = STATES if form.state == ANY else [form.state]
    query = vocabulary_search.Query(
        needle=form.needle[:LONGEST_NEEDLE],
        by=form.by,
        kind=None if form.kind == ANY else form.kind,
        script=None if form.script == ANY else form.script,
        shortest=form.shortest or 0,
        longest=form.longest,
        longest_first=form.order == LONGEST_FIRST,
        other=others,
        shared=form.part == SHARED,
        ids=weights.least_trained(*states) if weights else None,
        in_that_order=form.order == LEAST_TRAINED,
        page=(form.page or 1) - 1,
    )
    # A visitor's pattern could run for ever.
    task = Task.SEARCH_PATTERN if form.by == "pattern" and form.needle else Task.QUERY
    results = worker.run(task, vocabulary_search.search, specs[listed], query)
    editions = {name: edition_of(spec) for name, spec in specs.items()}
    return Found(listed, results, overlap, weights, editions)


def _bars(counts: dict[str, int], title: str, colour: str) -> go.Figure:
    bars = go.Bar(x=list(counts), y=list(counts.values()), marker_color=colour)
    return styled(go.Figure(bars), title, height=300).update_xaxes(type="category", showgrid=False)


def _distances(weights: Weights) -> go.Figure:
    """How far the tokens lie from the untrained rows. Those are few, hence the log scale."""
    ids = weights.ids[np.isfinite(weights.distances[weights.ids])]
    distances, states = weights.distances[ids], weights.states[ids]
    edges = np.linspace(0, distances.max(initial=0.1), BARS + 1)
    figure = go.Figure()
    for state, colour in COLOURS.items():
        counts = np.histogram(distances[states == state], edges)[0]
        hover = f"%{{y:,}} {state}, at about %{{x:.2f}}<extra></extra>"
        middles, heights = ((edges[1:] + edges[:-1]) / 2)[counts > 0], counts[counts > 0]
        bars = {"x": middles.tolist(), "y": heights.tolist(), "width": edges[1]}
        figure.add_bar(**bars, name=state, marker_color=colour, hovertemplate=hover)
    # A loose group has no radius, and reaches about as far as its spread.
    reach = max(weights.radius or (weights.group.spread if weights.group else 0), edges[1])
    figure.add_vrect(0, reach, fillcolor=COLOURS["never"], opacity=0.15, line_width=0)
    label = {"text": "← untrained", "showarrow": False, "xanchor": "left"}
    figure.add_annotation(x=reach, y=0.95, yref="paper", **label)
    styled(
        figure, "How far is each token from the untrained rows?", "cosine distance", "tokens", 340
    )
    return figure.update_layout(barmode="stack").update_yaxes(type="log", dtick=1)
