"""The Vocabulary tab: search one vocabulary, and compare it with another."""

from typing import Any

import gradio as gr
import plotly.graph_objects as go

from explorer import worker
from explorer.analysis import browse
from explorer.drawing.plots import styled
from explorer.errors import ExplorerError
from explorer.tokens import KINDS
from explorer.web.core.bridge import Bridge, any_input, colours, html
from explorer.web.core.templates import message, render

ANY, NOBODY = "any", "(none)"
PARTS = ["all", "shared", "only in this one", "only in the other"]
LONGEST_BAR = 24


def _charts(results: browse.Results, colour: str) -> list[go.Figure]:
    lengths: dict[str, int] = {}
    for length, count in results.lengths.items():
        name = str(length) if length < LONGEST_BAR else f"{LONGEST_BAR}+"
        lengths[name] = lengths.get(name, 0) + count
    figures = []
    for counts, title in (
        (lengths, "Tokens by length in bytes"),
        (results.scripts, "Tokens by script"),
    ):
        bar = go.Bar(x=list(counts), y=list(counts.values()), marker_color=colour)
        figures.append(
            styled(go.Figure(bar), title, height=300).update_xaxes(type="category", showgrid=False)
        )
    return figures


def build(bridge: Bridge) -> None:
    def choice(label: str, choices: list[str], **options: Any) -> gr.Dropdown:
        return gr.Dropdown(choices, label=label, filterable=False, min_width=130, **options)

    with gr.Row(elem_classes="controls"):
        name = gr.Dropdown([], label="Tokenizer", allow_custom_value=True, min_width=150)
        needle = gr.Textbox(
            label="Search", placeholder="a word, or part of one", scale=2, max_lines=1
        )
        by = choice("Search by", ["text", "pattern", "id"])
        other = gr.Dropdown([], label="Compare with", allow_custom_value=True, min_width=150)
        part = choice("Show", PARTS, visible=False)
    with gr.Row(elem_classes="controls"):
        kind = choice("Kind", [ANY, *(kind.value for kind in KINDS)])
        script = choice("Script", [ANY, *browse.SCRIPT_NAMES])
        shortest = gr.Number(1, label="From length (bytes)", precision=0, min_width=130)
        longest = gr.Number(999, label="To length", precision=0, min_width=130)
        order = choice("Order", ["by id", "longest first"])
        page = gr.Number(1, label="Page", precision=0, min_width=90)
    with gr.Row():
        with gr.Column(scale=3, min_width=320):
            listing = html(message("Reading the vocabulary…"))
        with gr.Column(scale=2, min_width=320):
            plots = [gr.Plot(show_label=False, visible=False) for _ in range(2)]

    def offer(selection: str, first: str | None, second: str | None) -> tuple[Any, ...]:
        names = bridge.read(selection)[1]
        return (
            gr.Dropdown(names, value=first if first in names else next(iter(names), None)),
            gr.Dropdown([NOBODY, *names], value=second if second in names else NOBODY),
        )

    def search(form: dict[Any, Any]) -> tuple[Any, ...]:
        visitor, names = bridge.read(form[bridge.component])
        first, second = form[name] or "", form[other]
        comparing, overlap, others = second in names, None, None
        try:
            if comparing:
                a, b = (worker.run(browse.spellings, visitor.spec(n)) for n in (first, second))
                shared = len(a & b)
                overlap = {
                    "a": first,
                    "b": second,
                    "shared": shared,
                    "only": (len(a) - shared, len(b) - shared),
                }
                others = None if form[part] == "all" else b
                if form[part] == "only in the other":
                    first, others = second, a
            query = browse.Query(
                needle=(form[needle] or "")[:1000],
                by=form[by],
                kind=None if form[kind] == ANY else form[kind],
                script=None if form[script] == ANY else form[script],
                shortest=form[shortest] or 0,
                longest=form[longest],
                longest_first=form[order] == "longest first",
                other=others,
                shared=form[part] == "shared",
                page=(form[page] or 1) - 1,
            )
            # A visitor's pattern could run for ever.
            risky = query.by == "pattern" and bool(query.needle)
            results = worker.run(browse.search, visitor.spec(first), query, lane="search" * risky)
        except ExplorerError as error:
            hidden = [gr.Plot(visible=False)] * 2
            return message(error, error=True), *hidden, gr.Dropdown(visible=comparing)
        figures = _charts(results, colours(names).get(first, "#5f6672"))
        return (
            render(
                "vocabulary/vocabulary",
                name=first,
                results=results,
                overlap=overlap,
                per_page=browse.PAGE,
            ),
            *(gr.Plot(figure, visible=bool(results.matches)) for figure in figures),
            gr.Dropdown(visible=comparing),
        )

    offered = bridge.on(bridge.shown("vocabulary"), offer, [name, other], [name, other])
    controls = [name, needle, by, other, part, kind, script, shortest, longest, order, page]
    for event in (offered.then, any_input(controls)):
        bridge.on(event, search, set(controls), [listing, *plots, part])
