"""The Train tab: its calls, its report and its charts. Only the charts are Gradio components."""

import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import gradio as gr
import plotly.graph_objects as go

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.drawing.plots import PALETTE, styled
from explorer.loading.recipes.split_rules import KINDS
from explorer.runtime import policy
from explorer.tools.design import save as saving
from explorer.tools.design import sweep_charts
from explorer.tools.design.extend import Extension
from explorer.tools.design.sweep import WIDTH
from explorer.tools.design.train import PATTERNS, SPECIALS, Trained, merge_step
from explorer.tools.design.training_text import SMALL
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.train import runs
from explorer.web.train.runs import LAST_RUN, LAST_SWEEP, TrainingForm, TrainingRun
from explorer.worker import Task

MAX_LISTED = 500
PAIRS_SHOWN = 8
CURVE_POINTS = 200


def build(bridge: Bridge) -> None:
    form = render(
        "train/train",
        limits=policy.current(),
        patterns=PATTERNS,
        specials=SPECIALS,
        kinds=KINDS,
        small=SMALL,
        width=WIDTH,
    )
    html(form)
    with gr.Row(elem_classes="result", elem_id="train-result"):
        html('<div id="train-report"></div>', elem_id="train-outcome")
        plots = [gr.Plot(show_label=False, visible=False, min_width=320) for _ in range(2)]

    def draw_curve(selection: str) -> list[gr.Plot]:
        figures = [*charts(bridge.read(selection)[0]), None, None]
        return [gr.Plot(figure, visible=figure is not None) for figure in figures[:2]]

    bridge.on(bridge.shown("train"), draw_curve, outputs=plots)


def start_training(visitor: Visitor, request: TrainingForm) -> dict[str, str]:
    def trained() -> dict[str, Any]:
        run = runs.run(visitor, request)
        # A new tokenizer's steps need the server's memory.
        lasts = isinstance(run.result, Extension)
        return {
            "name": run.name,
            "report": report(run),
            "files": run.files,
            "outlasts_reload": lasts,
        }

    visitor.start("train", trained, "Starting")
    return {}


def training_step(visitor: Visitor, number: int) -> dict[str, str]:
    return {"html": step(LAST_RUN.require(visitor), number)}


def start_saving(visitor: Visitor, name: Name) -> dict[str, str]:
    folder = re.sub(r"[^\w.+-]+", "-", name).strip(".-") or "tokenizer"
    spec = visitor.spec(name)

    def zipped() -> dict[str, Any]:
        with runs.training_slot():
            archive, notes = worker.run(Task.SAVE_FROM_PAGE, saving.zipped, spec, folder)
        return {"file": f"{folder}.zip", "zip": b64encode(archive).decode(), "notes": notes}

    visitor.start("save", zipped, "checking it with transformers")
    return {}


def report(run: TrainingRun) -> str:
    if isinstance(run.result, Extension):
        return render("train/extended", run=run, done=run.result, most=MAX_LISTED)
    first = step(run, 0) if run.result.words else None
    return render("train/trained", run=run, trained=run.result, most=MAX_LISTED, step=first)


def step(run: TrainingRun, number: int) -> str:
    if not isinstance(run.result, Trained) or not run.result.words:
        raise ExplorerError("Only training on a short text can be shown step by step.")
    shown = merge_step(run.result, number)
    return render("train/step", step=shown, last=len(run.result.merges), most=PAIRS_SHOWN)


def charts(visitor: Visitor) -> Sequence[go.Figure | None]:
    if swept := LAST_SWEEP.get(visitor):
        return sweep_charts.charts(swept.result, swept.width)
    return [chart(run)] if (run := LAST_RUN.get(visitor)) else []


def chart(run: TrainingRun) -> go.Figure | None:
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


CALLS = [start_training, runs.start_sweep, runs.choose_point, training_step, start_saving]
