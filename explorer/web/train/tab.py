"""The Train tab: a byte-level BPE from the samples or the visitor's files."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import gradio as gr
import plotly.graph_objects as go

from explorer import policy, worker
from explorer.counting.reading import Reader
from explorer.drawing.plots import PALETTE, styled
from explorer.server.uploads import Upload
from explorer.server.visitors import Visitor
from explorer.training import train as training
from explorer.web.core.bridge import Bridge, following, html
from explorer.web.core.corpora import corpus
from explorer.web.core.templates import message, render
from explorer.web.tokenizers import own
from explorer.web.train.calls import TRAINED

MERGES_SHOWN = 500


def _train(visitor: Visitor, size: int, pattern: str, specials: list[str]) -> tuple[str, go.Figure]:
    skipped: list[str] = []
    blocks = training.blocks_of(Reader(field=None).texts(corpus(visitor, "train"), skipped.append))
    deadline = policy.current().train_seconds
    trained = worker.run_once(
        "Training", training.train, blocks, size, pattern, specials, deadline=deadline
    )
    saved = Upload("tokenizer.json", BytesIO(trained.json.encode()))
    name = own.add_files(visitor, [saved], f"trained-{trained.size}")
    TRAINED.set(visitor, trained.json)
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
        "train/trained", name=name, trained=trained, wanted=size, merges=merges, skipped=skipped
    ), figure


def build(bridge: Bridge) -> None:
    html(
        render("core/files_source", purpose="train")
        + render("train/train", limits=policy.current())
    )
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
        job = visitor.start(
            "train",
            lambda: _train(visitor, wanted or 0, split or "cl100k", names),
            "Reading the files",
        )
        for doing in following(job):
            yield doing, gr.Plot(visible=False), gr.Button(visible=True)
        if job.value:
            report, figure = job.value
            yield report, gr.Plot(figure, visible=True), gr.Button(visible=False)
        else:
            said = message(job.error, error=not job.cancelled)
            yield said, gr.Plot(visible=False), gr.Button(visible=False)

    def stop(selection: str) -> None:
        bridge.read(selection)[0].cancel("train")

    inputs, outputs = [size, pattern, specials], [outcome, plot, cancel]
    ran = bridge.on(start.click, run, inputs, outputs, trigger_mode="once", concurrency_limit=2)
    ran.then(None, js="() => explorer.trained()", api_visibility="private")
    bridge.on(cancel.click, stop)
