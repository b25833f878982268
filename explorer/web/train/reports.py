"""Renders a training run: its report, its steps and its chart."""

import plotly.graph_objects as go

from explorer.core.errors import ExplorerError
from explorer.drawing.plots import PALETTE, styled
from explorer.tools.design.extend import Extension
from explorer.tools.design.train import Trained, merge_step
from explorer.web.core.templates import render
from explorer.web.train.runs import Run

MAX_LISTED = 500
PAIRS_SHOWN = 8
CURVE_POINTS = 200


def report(run: Run) -> str:
    if isinstance(run.result, Extension):
        return render("train/extended", run=run, done=run.result, most=MAX_LISTED)
    first = step(run, 0) if run.result.words else None
    return render("train/trained", run=run, trained=run.result, most=MAX_LISTED, step=first)


def step(run: Run, number: int) -> str:
    if not isinstance(run.result, Trained) or not run.result.words:
        raise ExplorerError("Only training on a short text can be shown step by step.")
    shown = merge_step(run.result, number)
    return render("train/step", step=shown, last=len(run.result.merges), most=PAIRS_SHOWN)


def chart(run: Run) -> go.Figure | None:
    """The compression curve on held-out text, or None if the text was too short to hold any out."""
    result = run.result
    if isinstance(result, Extension) and result.held_out:
        last = len(result.curve) - 1
        added = [*range(0, last, last // CURVE_POINTS + 1), last]
        points: dict[int, float] = {count: result.curve[count] for count in added}
        mode, hover = "lines", "%{x:,} added: %{y:,} tokens"
        titles = "Length of held-out text", "tokens added", "tokens"
    elif isinstance(result, Trained) and not result.words:
        points = result.curve
        mode, hover = "lines+markers", "%{x:,} tokens: %{y:.2f} bytes per token"
        titles = "Compression of held-out text", "vocabulary size", "bytes per token"
    else:
        return None
    curve = go.Scatter(x=list(points), y=list(points.values()), mode=mode, line_color=PALETTE[0])
    figure = go.Figure(curve.update(hovertemplate=f"{hover}<extra></extra>"))
    return styled(figure, *titles, height=380).update_yaxes(rangemode="tozero")
