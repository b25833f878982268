"""The Vocabulary tab: its search and comparison, their charts, and its controls."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple, get_args

import gradio as gr
import numpy as np
import plotly.graph_objects as go

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import KINDS
from explorer.drawing.plots import PALETTE, colours, styled
from explorer.loading.spec import Spec
from explorer.model.judge import STATES, Weights
from explorer.tools import vocabulary_search
from explorer.web.backend.visitors import edition_of
from explorer.web.core.bridge import Bridge, any_input, html
from explorer.web.core.templates import message, render
from explorer.web.weights import loaded
from explorer.worker import Task

ANY, NO_OTHER = "any", "(none)"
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
class SearchForm:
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

    def after(self, earlier: "SearchForm | None") -> "SearchForm":
        """The form to search with: back on page 1, unless only the page differs from `earlier`."""
        same_search = earlier is not None and replace(earlier, page=self.page) == self
        return self if same_search else replace(self, page=1)


class Overlap(NamedTuple):
    shared: int
    # For each of the two: its name, and how many tokens it alone has.
    only: list[tuple[str, int]]


class Listing(NamedTuple):
    """What the tab shows for one search."""

    # The tokenizer whose tokens are listed.
    name: str
    results: vocabulary_search.SearchResults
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


def find(
    form: SearchForm, spec_of: Callable[[str], Spec], weights: Weights | None = None
) -> Listing:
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
    return Listing(listed, results, overlap, weights, editions)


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


def _choice(label: str, choices: list[str], **options: Any) -> gr.Dropdown:
    return gr.Dropdown(choices, label=label, filterable=False, min_width=130, **options)


def _fields() -> dict[str, Any]:
    """The search's controls, by the names of the fields of `Form`."""
    fields: dict[str, Any] = {}
    with gr.Row(elem_classes="controls"):
        fields["name"] = gr.Dropdown([], label="Tokenizer", allow_custom_value=True, min_width=150)
        fields["needle"] = gr.Textbox(
            label="Search", placeholder="part of a token's text", scale=2, max_lines=1
        )
        fields["by"] = _choice("Search by", list(get_args(vocabulary_search.SearchBy)))
        fields["other"] = gr.Dropdown(
            [], label="Compare with", allow_custom_value=True, min_width=150
        )
        fields["part"] = _choice("Show", list(PARTS), visible=False)
    with gr.Row(elem_classes="controls"):
        fields["kind"] = _choice("Kind", [ANY, *(kind.value for kind in KINDS)])
        fields["script"] = _choice("Script", [ANY, *vocabulary_search.SCRIPT_NAMES])
        fields["shortest"] = gr.Number(1, label="From length (bytes)", precision=0, min_width=130)
        fields["longest"] = gr.Number(999, label="To length", precision=0, min_width=130)
        fields["state"] = _choice("Learned", [ANY, *STATES], visible=False)
        # With every order, as a page that outlives the server may send any. A search narrows them.
        fields["order"] = _choice("Order", list(ORDERS))
    return fields


def _pager() -> tuple[gr.Button, gr.Number, gr.Button]:
    with gr.Row(elem_id="pager"):
        previous = gr.Button("Previous", size="md", scale=0, min_width=90, interactive=False)
        page = gr.Number(1, label="Page", precision=0, scale=0, min_width=120)
        following = gr.Button("Next", size="md", scale=0, min_width=90, interactive=False)
    previous.click(None, page, page, js="page => page - 1", api_visibility="private")
    following.click(None, page, page, js="page => (page || 1) + 1", api_visibility="private")
    return previous, page, following


def build(bridge: Bridge) -> None:
    fields = _fields()
    panel = html(elem_id="weights")
    with gr.Row(elem_classes="result"):
        with gr.Column(scale=3, min_width=320):
            previous, page, following = _pager()
            listing = html(message("Reading the vocabulary…"), elem_id="vocabulary")
        with gr.Column(scale=2, min_width=320):
            plots = [gr.Plot(show_label=False, visible=False) for _ in range(3)]
    fields["page"] = page
    # The last search, and whether it had weights.
    earlier, had_weights = gr.State(), gr.State()

    def offer(selection: str, first: str | None, second: str | None) -> tuple[Any, ...]:
        names = bridge.read(selection)[1]
        return (
            gr.Dropdown(names, value=first if first in names else next(iter(names), None)),
            gr.Dropdown([NO_OTHER, *names], value=second if second in names else NO_OTHER),
        )

    def search(values: dict[Any, Any]) -> dict[Any, Any]:
        visitor, names = bridge.read(values[bridge.component])
        given = {name: values[field] for name, field in fields.items()}
        given["name"], given["needle"] = given["name"] or "", given["needle"] or ""
        given["other"] = given["other"] if given["other"] in names else None
        updates: dict[Any, Any] = {panel: render("weights/element", name=given["name"])}
        updates[fields["part"]] = gr.Dropdown(visible=given["other"] is not None)
        try:
            weights = loaded.at_hand(visitor, given["name"])
            if (is_judged := weights is not None) != values[had_weights]:
                given["state"] = ANY
                # Weights open on their least trained tokens, unless a search is under way.
                if is_judged and given["order"] == BY_ID and not given["needle"]:
                    given["order"] = LEAST_TRAINED
                elif not is_judged and given["order"] == LEAST_TRAINED:
                    given["order"] = BY_ID
                orders = ORDERS if is_judged else ORDERS[:-1]
                updates[fields["state"]] = gr.Dropdown(value=ANY, visible=is_judged)
                updates[fields["order"]] = gr.Dropdown(orders, value=given["order"])
            form = SearchForm(**given).after(values[earlier])
            updates |= {earlier: form, had_weights: is_judged}
            found = find(form, visitor.spec, weights)
        except ExplorerError as error:
            updates |= {plot: gr.Plot(visible=False) for plot in plots}
            updates |= {button: gr.Button(interactive=False) for button in (previous, following)}
            return updates | {listing: message(error, error=True)}
        number = found.results.page + 1
        # A field that is being retyped is left alone.
        if number != (given["page"] or 1):
            updates[page] = number
        charts = found.charts(colours(names).get(found.name, "#5f6672"))
        for plot, chart in zip_longest(plots, charts):
            updates[plot] = gr.Plot(chart, visible=bool(chart and found.results.matches))
        updates[previous] = gr.Button(interactive=number > 1)
        updates[following] = gr.Button(interactive=number < found.results.pages)
        return updates | {listing: found.html()}

    chosen = [fields["name"], fields["other"]]
    offered = bridge.on(bridge.shown("vocabulary"), offer, chosen, chosen)
    outputs = [listing, panel, *plots, previous, page, following, earlier, had_weights]
    outputs += [fields["part"], fields["state"], fields["order"]]
    for event in (offered.then, any_input(list(fields.values()))):
        bridge.on(event, search, {*fields.values(), earlier, had_weights}, outputs)
