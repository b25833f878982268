"""The Files tab: counts across many files."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import gradio as gr
import pandas as pd

from explorer import policy, progress
from explorer.counting import charts, summary, tally
from explorer.counting.job import Job, guarded_counter
from explorer.counting.reading import Reader
from explorer.counting.run import threads
from explorer.errors import ExplorerError
from explorer.server.visitors import Visitor
from explorer.web.core.bridge import Bridge, any_input, colours, following, html
from explorer.web.core.corpora import corpus
from explorer.web.core.templates import message, render
from explorer.web.files.calls import COUNTS

CHARTS = ["Counts", "Against a baseline", "Treemap", "Context window", "Spent on"]
MOST_TABLE_FILES = 100


def _count(visitor: Visitor, names: list[str]) -> pd.DataFrame:
    found, counters, problems = corpus(visitor, "files"), {}, []
    for name in names:
        try:
            progress.report(f"Loading {name}…")
            spec = visitor.spec(name)
            counters[name] = guarded_counter(spec, visitor.loading(spec).result().facts.library)
        except ExplorerError as error:
            problems.append({"file": "every file", "tokenizer": name, "reason": str(error)})
    job, total = Job(found, counters, Reader(field=None)), sum(file.size for file in found)
    # In public, one core is left for everyone who is typing.
    with (
        threads(1 if policy.current().public else None) as pool,
        closing(job.steps(*pool)) as steps,
    ):
        for step in steps:
            doing = f"Counting: {step.files:,} of {len(found):,} files"
            progress.report(doing, step.bytes / (total or 1))
    frame = job.table(tally.columns(spent=True, fast=False))
    frame.attrs["skipped"][:0] = problems
    return frame


def build(bridge: Bridge) -> None:
    html(render("core/files_source", purpose="files"))
    with gr.Row(equal_height=True):
        status = html(message("Counting…"), scale=10)
        cancel = gr.Button("Cancel", size="sm", visible=False, scale=0)
    with gr.Row(elem_classes="controls"):
        chart = gr.Radio(CHARTS, value=CHARTS[0], label="Chart", scale=4, min_width=300)
        by = gr.Radio(["file", "language"], value="file", label="Rows", min_width=220)
        chosen = gr.Dropdown([], label="Tokenizer", visible=False, allow_custom_value=True)
        window = gr.Number(8192, label="Window, in tokens", precision=0, visible=False)
    plot = gr.Plot(show_label=False, elem_id="files-chart", visible=False)
    table = html()

    def cancelled() -> tuple[Any, ...]:
        return render("files/cancelled"), gr.Button(visible=False)

    def count(selection: str) -> Iterator[tuple[Any, ...]]:
        visitor, names = bridge.read(selection)
        job = visitor.start("count", lambda: _count(visitor, names), "Counting…")
        yield from ((doing, gr.Button(visible=True)) for doing in following(job))
        if job.cancelled:
            # Gradio sends the last value again at the end, so it must not be progress.
            yield cancelled() if visitor.jobs.get("count") is job else (gr.skip(), gr.skip())
            return
        if (frame := job.value) is None:
            yield message(job.error, error=True), gr.Button(visible=False)
            return
        COUNTS.set(visitor, frame)
        skipped = frame.attrs.pop("skipped", [])
        different = summary.most_different(frame)[:1] if len(frame) else []
        verdict = render(
            "files/verdict", verdict=summary.verdict(frame), skipped=skipped, different=different
        )
        yield verdict, gr.Button(visible=False)

    def stop(selection: str) -> tuple[Any, ...]:
        bridge.read(selection)[0].cancel("count")
        return cancelled()

    def draw(
        selection: str, kind: str, rows: str, name: str | None, size: int | None
    ) -> tuple[Any, ...]:
        visitor, selected = bridge.read(selection)
        frame = COUNTS.get(visitor)
        if frame is None or frame.empty or not set(frame["tokenizer"]) <= set(selected):
            return gr.Plot(visible=False), "", gr.skip(), gr.skip()
        names, palette = list(frame["tokenizer"].unique()), colours(selected)
        name = str(name if name in names else names[0])
        figures = {
            "Counts": lambda: charts.bars(frame, palette, rows),
            "Against a baseline": lambda: charts.heat_map(frame, name, rows),
            "Treemap": lambda: charts.treemap(frame, palette, name),
            "Context window": lambda: charts.context_window(frame, palette, max(size or 8192, 1)),
            "Spent on": lambda: charts.spent_on(frame),
        }
        order = summary.most_different(frame)
        if rows == "file":
            shown = frame.set_index("file").loc[order[:MOST_TABLE_FILES]].reset_index()
        else:
            shown = summary.grouped(frame, "language")
        listing = render(
            "files/counts",
            by=rows,
            rows=shown.to_dict("records"),
            totals=summary.grouped(frame).to_dict("records"),
            more=max(len(order) - MOST_TABLE_FILES, 0) * (rows == "file"),
            colours=palette,
        )
        label = "Baseline" if kind == "Against a baseline" else "Tokenizer"
        return (
            gr.Plot(figures[kind](), visible=True),
            listing,
            gr.Dropdown(names, value=name, label=label, visible=kind in CHARTS[1:3]),
            gr.Number(visible=kind == "Context window"),
        )

    controls = [chart, by, chosen, window]
    counted = bridge.on(bridge.shown("files"), count, [], [status, cancel], trigger_mode="multiple")
    for event in (counted.then, any_input(controls)):
        bridge.on(event, draw, controls, [plot, table, chosen, window])
    bridge.on(cancel.click, stop, [], [status, cancel])
