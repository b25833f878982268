"""The Train tab. Its form and report are plain HTML; only the chart is Gradio's."""

import gradio as gr

from explorer.loading.recipes.split_rules import KINDS
from explorer.runtime import policy
from explorer.tools.design.train import PATTERNS, SMALL, SPECIALS
from explorer.web.core.bridge import Bridge, html
from explorer.web.core.templates import render
from explorer.web.train import reports
from explorer.web.train.runs import LAST_RUN


def build(bridge: Bridge) -> None:
    form = render(
        "train/train",
        limits=policy.current(),
        patterns=PATTERNS,
        specials=SPECIALS,
        kinds=KINDS,
        small=SMALL,
    )
    html(form)
    with gr.Row(elem_classes="result"):
        html('<div id="train-report"></div>', elem_id="train-outcome")
        plot = gr.Plot(show_label=False, visible=False, scale=1, min_width=320)

    def draw_curve(selection: str) -> gr.Plot:
        run = LAST_RUN.get(bridge.read(selection)[0])
        figure = reports.chart(run) if run else None
        return gr.Plot(figure, visible=figure is not None)

    bridge.on(bridge.shown("train"), draw_curve, outputs=[plot])
