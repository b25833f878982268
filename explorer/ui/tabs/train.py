"""The Train tab: a byte-level BPE from the samples or the visitor's files."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import gradio as gr
import plotly.graph_objects as go

from explorer import policy, worker
from explorer.analysis import train as training
from explorer.counting.reading import Reader
from explorer.drawing.plots import PALETTE, styled
from explorer.errors import ExplorerError
from explorer.ui import own
from explorer.ui.fragments import message, render
from explorer.ui.tabs.shared import Bridge, html, statuses
from explorer.ui.tasks import Task
from explorer.ui.uploads import Upload, corpus
from explorer.ui.visitors import Visitor

MERGES_SHOWN = 500


def _train(visitor: Visitor, size: int, pattern: str, specials: list[str]) -> tuple[str, go.Figure]:
    key, skipped = ("train", id(visitor)), list[str]()
    blocks = training.blocks_of(Reader(field=None).texts(corpus(visitor, "train"), skipped.append))
    try:
        trained = worker.run_apart(
            "Training",
            key,
            training.train,
            *(blocks, size, pattern, specials),
            deadline=policy.current().train_seconds,
        )
    finally:
        worker.stop(key)
    saved = Upload("tokenizer.json", BytesIO(trained.json.encode()))
    name = own.add_files(visitor, [saved], f"trained-{trained.size}")
    visitor.trained = trained.json
    curve = go.Scatter(
        x=list(trained.curve),
        y=list(trained.curve.values()),
        mode="lines+markers",
        line_color=PALETTE[0],
        hovertemplate="%{x:,} tokens: %{y:.2f} bytes per token<extra></extra>",
    )
    title = "Compression of held-out text"
    figure = styled(go.Figure(curve), title, "vocabulary size", "bytes per token", height=380)
    merges = trained.merges[:MERGES_SHOWN]
    return render(
        "trained", name=name, trained=trained, wanted=size, merges=merges, skipped=skipped
    ), figure


def build(bridge: Bridge) -> None:
    html(render("files_source", purpose="train") + render("train", limits=policy.current()))
    with gr.Row(elem_classes="controls"):
        size = gr.Number(1000, label="Vocabulary size", precision=0, min_width=140)
        pattern = gr.Dropdown(
            list(training.PATTERNS),
            label="Split pattern: a name or a regex",
            allow_custom_value=True,
        )
        specials = gr.Textbox(" ".join(training.SPECIALS), label="Special tokens", scale=3)
    with gr.Row():
        start = gr.Button("Train", variant="primary", scale=0)
        cancel = gr.Button("Cancel", visible=False, scale=0)
    with gr.Row():
        outcome = html(min_width=320, scale=1)
        plot = gr.Plot(show_label=False, visible=False, scale=1, min_width=320)

    def run(
        selection: str, wanted: int | None, split: str, named: str
    ) -> Iterator[tuple[Any, ...]]:
        visitor = bridge.read(selection)[0]
        names = [name.rstrip(",") for name in named.split()]
        task = Task(
            lambda: _train(visitor, wanted or 0, split or "cl100k", names), "Reading the files"
        )
        visitor.runs["train"] = task
        for status in statuses(task):
            doing = render("progress", doing=f"{status}… {task.age:.0f} s", share=None)
            yield doing, gr.Plot(visible=False), gr.Button(visible=True)
        try:
            report, figure = task.future.result()
            yield report, gr.Plot(figure, visible=True), gr.Button(visible=False)
        except ExplorerError as error:
            said = message(error, error=True) if "train" in visitor.runs else message("Cancelled.")
            yield said, gr.Plot(visible=False), gr.Button(visible=False)

    def stop(selection: str) -> None:
        visitor = bridge.read(selection)[0]
        visitor.runs.pop("train", None)
        worker.stop(("train", id(visitor)))

    inputs, outputs = [size, pattern, specials], [outcome, plot, cancel]
    ran = bridge.on(start.click, run, inputs, outputs, trigger_mode="once", concurrency_limit=2)
    ran.then(None, js="() => explorer.trained()", api_visibility="private")
    bridge.on(cancel.click, stop)
