"""The self-contained HTML file of charts that `--plot` writes."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from explorer.core.errors import ExplorerError
from explorer.drawing import plots
from explorer.runtime import writing
from explorer.tools.audit.chart import histogram
from explorer.tools.count import charts, summary
from explorer.tools.design import sweep_charts
from explorer.tools.design.sweep import Sweep

START = '<!doctype html><html lang="en"><meta charset="utf-8"><title>'


def require_target(path: str, inputs: Sequence[str]) -> None:
    """Refuses, before any work, a path that cannot be written or that is one of the inputs."""
    writing.require_writable(path)
    target = Path(path).resolve()
    if target.is_file() and any(target.is_relative_to(Path(one).resolve()) for one in inputs):
        with target.open("rb") as file:
            if not START.encode().startswith(file.read(len(START))):  # An earlier plot may go.
                raise ExplorerError(f"{path} is an input, and no plot. Choose another name.")


def of_count(frame: pd.DataFrame, window: int) -> str:
    names = list(frame["tokenizer"].unique())
    colours = plots.colours(names)
    figures = [
        charts.bars(frame, colours),
        charts.bars(frame, colours, "language"),
        charts.heat_map(frame, names[0]),
        charts.treemap(frame, colours, names[0]),
        charts.context_window(frame, colours, window),
        charts.spent_on(frame),
    ]
    if "lexed_tokens" in frame:
        figures.append(charts.against_syntax(frame, colours))
    return _page("Token counts", summary.verdict(frame, frame.attrs["bad_rows"]), figures)


def of_audit(frame: pd.DataFrame) -> str:
    found = frame.attrs["summary"]
    *lines, verdict = filter(None, frame.report.lines())
    return _page("Audit", verdict, [histogram(frame, found)], lines)


def of_sweep(done: Sweep, width: int) -> str:
    question = "Which size, pattern and digit rule?"
    figures = sweep_charts.charts(done, width)
    return _page("Sweep", question, figures, [*done.notes, *done.failures])


def _page(title: str, verdict: str, figures: list[go.Figure], lines: Sequence[str] = ()) -> str:
    head = f"{START}{title}</title>"
    words = f"<h2>{escape(verdict)}</h2>" + "".join(f"<p>{escape(line)}</p>" for line in lines)
    drawn = "".join(
        figure.to_html(full_html=False, include_plotlyjs=place == 0, config={"displaylogo": False})
        for place, figure in enumerate(figures)
    )
    return f'{head}<body style="font-family: system-ui, sans-serif">{words}{drawn}</html>'
