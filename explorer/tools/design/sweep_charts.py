"""A sweep's two charts: what a larger vocabulary saves, and what it costs."""

from collections.abc import Callable
from itertools import groupby

import plotly.graph_objects as go

from explorer.drawing.plots import PALETTE, label, styled
from explorer.tools.design.sweep import RARE, Point, Sweep, parameters

# Designs often nearly coincide. With dashes and open markers, one does not hide another.
DASHES = ("solid", "dash", "dot", "dashdot")
SYMBOLS = ("circle", "square-open", "triangle-up-open", "cross-open", "x-open")
GREY = "#808a99"


def charts(done: Sweep, width: int) -> list[go.Figure]:
    saving = _lines(done, lambda point: point.bytes_per_token, "%{y:.3f} bytes per token")
    for one in done.ready_made:
        saving.add_scatter(
            x=[one.size],
            y=[one.bytes_per_token],
            text=[label(one.name)],
            mode="markers+text",
            textposition="top left" if one.size > done.points[0].size else "top right",
            textfont_color=GREY,
            marker={"symbol": "diamond", "size": 10, "color": GREY},
            hovertemplate="%{text}<br>%{x:,} tokens: %{y:.3f} bytes per token<extra></extra>",
            showlegend=False,
            cliponaxis=False,
        )
    cost = _lines(done, lambda point: point.rare_share, "%{y:.1%} are rare")
    height = 420 + 19 * len(done.largest)
    question = "How much text does a token hold, at each size?"
    styled(saving, question, "vocabulary size", "bytes per token of held-out text", height)
    question = "What does a larger vocabulary cost?"
    across = f"size, and embedding parameters at width {width:,}"
    styled(cost, question, across, f"learned tokens used under {RARE} times", height)

    sizes = _spaced([point.size for point in done.points])
    costs = [f"{size:,}<br>{parameters(size, width)}" for size in sizes]
    cost.update_xaxes(type="log", tickvals=sizes, ticktext=costs)
    cost.update_yaxes(tickformat=".0%", rangemode="tozero")
    sizes = _spaced([*sizes, *(one.size for one in done.ready_made)])
    saving.update_xaxes(type="log", tickvals=sizes, tickformat=",")
    return [saving, cost]


def _lines(done: Sweep, value: Callable[[Point], float], hover: str) -> go.Figure:
    """A line for each design. A point's `customdata` is its place in `done.points`."""
    figure = go.Figure(layout={"showlegend": True, "hovermode": "closest"})
    by_design = groupby(range(len(done.points)), lambda place: done.points[place].design)
    for number, (design, group) in enumerate(by_design):
        places = list(group)
        figure.add_scatter(
            x=[done.points[place].size for place in places],
            y=[value(done.points[place]) for place in places],
            customdata=places,
            name=label(design.name),
            mode="lines+markers",
            line={"color": PALETTE[number % len(PALETTE)], "dash": DASHES[number % len(DASHES)]},
            marker={"symbol": SYMBOLS[number % len(SYMBOLS)], "size": 9},
            hovertemplate=f"%{{fullData.name}}<br>%{{x:,}} tokens: {hover}<extra></extra>",
        )
    return figure


def _spaced(sizes: list[int]) -> list[int]:
    """The sizes that are far enough apart, on a logarithmic axis, to have a label each."""
    step, kept = (max(sizes) / min(sizes)) ** (1 / 10), [min(sizes)]
    for size in sorted(sizes):
        if size > kept[-1] * step:
            kept.append(size)
    return kept
