"""The Files tab, which counts many files or audits a data set: its controls, then its calls."""

import time
from base64 import b64encode
from collections.abc import Iterator
from typing import Any, Literal

import gradio as gr
import plotly.graph_objects as go
from pydantic import NonNegativeInt

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Labelled
from explorer.corpus import reader, shards
from explorer.drawing import plots
from explorer.runtime import progress
from explorer.tools.audit.chart import histogram
from explorer.tools.audit.data_set import kept_rows
from explorer.tools.count import charts, summary
from explorer.web.backend import uploaded_files
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.core.bridge import Bridge, any_input, html
from explorer.web.core.calls import following, progress_html
from explorer.web.core.templates import message, render
from explorer.web.explore.columns import AtRevision, settled
from explorer.web.files import results, views
from explorer.web.files.model_choice import likeliest_model
from explorer.web.files.results import RESULT, FilesResult
from explorer.worker import Task

COUNT, AUDIT = "Count tokens", "Audit for fine-tuning"
NO_TEMPLATE = "Join each prompt and completion with no chat template"
SYNTAX = "Against syntax"
CHARTS = ["Counts", "Against a baseline", "Treemap", "Context window", "Spent on", SYNTAX]
DTYPES = [("From the values", ""), *((name, name) for name in shards.DTYPES)]
TYPING_SECONDS = 0.5
Values = dict[Any, Any]


def chart_of(result: FilesResult, kind: str, by: str, tokenizer: str, window: int) -> go.Figure:
    frame, colours = result.frame, plots.colours(result.tokenizers)
    if result.summary:
        return histogram(frame, result.summary)
    if kind == "Against a baseline":
        return charts.heat_map(frame, tokenizer, by)
    if kind == "Treemap":
        return charts.treemap(frame, colours, tokenizer).update_traces(meta=tokenizer)
    if kind == "Context window":
        return charts.context_window(frame, colours, window)
    if kind == "Spent on":
        return charts.spent_on(frame)
    if kind == SYNTAX:
        return charts.against_syntax(frame, colours)
    return charts.bars(frame, colours, by)


def made_from(result: FilesResult | None, is_replaced: bool = False) -> str:
    """A result's inputs. One that `is_replaced` is out of date, whatever they are."""
    editions = result.editions if result and not is_replaced else ["earlier settings"]
    words = result.inputs if result else ""
    return render("core/parts.made_from", editions=editions, words=words)


def build(bridge: Bridge) -> None:
    html(render("core/parts.files_source", purpose="files"))
    with gr.Row(elem_classes="controls", visible=False) as for_records:
        task = gr.Radio([COUNT, AUDIT], value=COUNT, label="With these records", min_width=330)
        field = gr.Textbox(label="Field", placeholder="text, or messages.content", max_lines=1)
        model = gr.Dropdown([], label="Model", visible=False, allow_custom_value=True)
        limit = gr.Textbox(
            label="Limit, in tokens",
            placeholder="none",
            visible=False,
            max_lines=1,
            elem_id="audit-limit",
        )
        dtype = gr.Dropdown(DTYPES, value="", label="Dtype, if there is no header", visible=False)
    no_template = gr.Checkbox(label=NO_TEMPLATE, visible=False, container=False)
    with gr.Row():
        status = html(message("Counting…"), scale=10, elem_id="files-status")
        cancel = gr.Button("Cancel", size="sm", visible=False, scale=0)
    with gr.Column(elem_id="files-result", elem_classes="result"):
        answer = html()
        with gr.Row(elem_classes="controls", visible=False) as for_counts:
            chart = gr.Radio(CHARTS, value=CHARTS[0], label="Chart", scale=4, min_width=300)
            by = gr.Radio(["file", "language"], value="file", label="Rows", min_width=220)
            chosen = gr.Dropdown([], label="Tokenizer", visible=False, allow_custom_value=True)
            window = gr.Number(8192, label="Window, in tokens", precision=0, visible=False)
        plot = gr.Plot(show_label=False, elem_id="files-chart", visible=False)
        table = html(elem_id="files-table")
    # The upload for which the task was last chosen.
    seen = gr.State("")
    record_kind = gr.State("")
    # The columns at that time, and the model that earlier files were audited under.
    seen_names, last_model = gr.State([]), gr.State("")
    # The latest values of the chart's controls, which may change while a count runs.
    latest = gr.State([])

    def status_line(text: str, running: bool = False) -> Values:
        return {status: text, cancel: gr.Button(visible=running)}

    def read_inputs(values: Values) -> Iterator[Values]:
        """Chooses the task for newly given files, and lists the columns as models to audit."""
        visitor, names = bridge.read(values[bridge.component])
        source = visitor.corpora["files"].path
        changes: Values = {seen: str(source)}
        if str(source) != values[seen]:
            job = visitor.start("read", lambda: results.records_in(source), "Reading the files…")
            yield from (status_line(update) for update in following(job))
            if job.cancelled:
                return  # Newer files are being read.
            # If they cannot be read, counting will say why.
            changes[for_records] = gr.Row(visible=bool(job.value or job.error))
            audit = ("Audit the shards" if job.value == "shards" else AUDIT), AUDIT
            first = COUNT if job.value in (None, "other") else AUDIT
            changes |= {task: gr.Radio([COUNT, audit], value=first), field: ""}
            changes |= {record_kind: job.value, no_template: False, dtype: ""}
        # New files, or a column that was added, may call for another model.
        kept = (
            values[model] if values[model] in names and {*names} <= {*values[seen_names]} else None
        )
        changes |= {seen_names: names, last_model: kept or ""}
        yield changes | {
            model: gr.Dropdown(names, value=kept if str(source) == values[seen] else None)
        }

    def run(values: Values) -> Iterator[Values]:
        visitor, names = bridge.read(values[bridge.component])
        auditing, corpus = values[task] == AUDIT, visitor.corpora["files"]
        note_chart_controls(values)

        def work() -> FilesResult:
            if values[limit if auditing else field]:
                time.sleep(TYPING_SECONDS)  # The next key would cancel it, and end its workers.
                progress.checkpoint()
            if not auditing:
                return results.count(visitor, names, values[field] or "", values[chart] == SYNTAX)
            name = values[model] or likeliest_model(visitor, names, values[last_model])
            max_length = results.parse_limit(values[limit] or "")
            return results.audit(
                visitor, name, max_length, values[no_template], values[dtype] or None
            )

        job = visitor.start("count", work, "Auditing…" if auditing else "Counting…")
        yield {
            field: gr.Textbox(visible=not auditing),
            model: gr.Dropdown(visible=auditing),
            limit: gr.Textbox(visible=auditing),
            no_template: gr.Checkbox(visible=auditing and values[record_kind] == "completions"),
            dtype: gr.Dropdown(visible=auditing and values[record_kind] == "shards"),
            answer: made_from(RESULT.get(visitor), is_replaced=True),
            **status_line(progress_html(job), running=True),
        }
        yield from (status_line(update, running=True) for update in following(job))
        # Gradio sends the last value again at the end, so it must not be progress.
        if visitor.jobs.get("count", job) is not job:
            yield {status: gr.skip()}
        elif visitor.corpora["files"] != corpus:
            yield status_line("")
        elif job.value is None:
            why = message(job.error, error=not job.cancelled)
            yield status_line(why + render("files/parts.start_again"))
        else:
            RESULT.set(visitor, job.value)
            done = status_line("") | {answer: made_from(job.value) + views.answer(job.value)}
            if auditing:
                done[model] = gr.Dropdown(value=job.value.tokenizers[0])
            values |= dict(zip(chart_controls, values[latest], strict=True))
            yield done | chart_and_table(job.value, values)

    def note_chart_controls(values: Values) -> None:
        values[latest][:] = [values[control] for control in chart_controls]

    def stop(selection: str) -> None:
        bridge.read(selection)[0].cancel("count")

    def chart_and_table(result: FilesResult, values: Values) -> Values:
        if result.frame.empty:
            return {for_counts: gr.Row(visible=False), plot: gr.Plot(visible=False), table: ""}
        kind = values[chart]
        names = result.tokenizers if result.summary else list(result.frame["tokenizer"].unique())
        name = values[chosen] if values[chosen] in names else names[0]
        figure = chart_of(result, kind, values[by], name, max(values[window] or 8192, 1))
        label = "Baseline" if kind == "Against a baseline" else "Tokenizer"
        lexed = kind == SYNTAX and "lexed_tokens" in result.frame
        method = render("files/parts.syntax_method", longest=reader.PART) if lexed else ""
        return {
            for_counts: gr.Row(visible=not result.summary),
            plot: gr.Plot(figure, visible=True),
            table: method + views.table(result, views.TableView(by=values[by])),
            chosen: gr.Dropdown(names, value=name, label=label, visible=kind in CHARTS[1:3]),
            window: gr.Number(visible=kind == "Context window"),
        }

    def draw(values: Values) -> Iterator[Values]:
        note_chart_controls(values)
        result = RESULT.get(bridge.read(values[bridge.component])[0])
        if result and (values[chart] != SYNTAX or "lexed_tokens" in result.frame):
            yield chart_and_table(result, values)
        else:  # Lexing is slow, so it waits until it is asked for.
            yield from run(values)

    chart_controls = [chart, by, chosen, window]
    states = [seen, seen_names, last_model, record_kind]
    controls = [*states, task, field, model, limit, no_template, dtype, *chart_controls]
    inputs = {latest, *controls}
    # A list: a page that outlives the server must find the outputs in the same order.
    outputs = [*controls, for_records, status, cancel, answer, for_counts, plot, table]
    read = bridge.on(bridge.shown("files"), read_inputs, inputs, outputs, trigger_mode="multiple")
    for event in (read.then, any_input([task, field, model, limit, no_template, dtype])):
        bridge.on(event, run, inputs, outputs, trigger_mode="multiple")
    bridge.on(any_input(chart_controls), draw, inputs, outputs)
    bridge.on(cancel.click, stop)


def file(visitor: Visitor, name: Name) -> dict[str, Any]:
    result = RESULT.require(visitor)
    corpus = result.reader.is_corpus(uploaded_files.named(result.corpus.path, name))
    task = Task.READ_DATA_SET if corpus else Task.QUERY
    text = worker.run(task, uploaded_files.text_of, result.corpus.path, name, result.reader)
    return {"text": text, "corpus": corpus}


def listing(visitor: Visitor, view: views.TableView) -> dict[str, str]:
    return {"html": views.table(RESULT.require(visitor), view)}


def counts(visitor: Visitor, what: Literal["csv", "json"]) -> dict[str, str]:
    result = RESULT.require(visitor)
    frame, name = result.frame, f"{'audit' if result.summary else 'counts'}.{what}"
    if what == "json":
        return {"name": name, "text": summary.as_json(frame)}
    if result.summary:
        frame = frame.assign(problems=frame["problems"].map(" ".join))
    return {"name": name, "text": summary.as_csv(frame)}


def record(visitor: Visitor, name: Name, row: int, sequence: NonNegativeInt = 0) -> dict[str, Any]:
    result = RESULT.require(visitor)
    summary, place = result.summary or {}, (result.corpus.path, name, row, sequence)
    if "shards" in summary:
        return results.document(result, name, row)
    no_template = summary.get("no_template")
    text = worker.run(Task.READ_DATA_SET, uploaded_files.record_of, *place, no_template)
    return {"text": text, "limit": summary.get("max_length"), "model": result.tokenizers[0]}


def first_fault(visitor: Visitor, request: AtRevision, name: Name) -> dict[str, int]:
    """The byte of an opened record at which it is cut, or else that of its worst finding."""
    prompt = settled(visitor, request, [name])[0].prompt
    if prompt is None:
        return {}
    tokens = prompt.tokens
    if isinstance(tokens, Labelled) and tokens.limit and tokens.limit < len(tokens):
        return {"offset": tokens.starts.item(tokens.limit)}
    return next(({"offset": one.spans[0][0]} for one in prompt.findings if one.spans), {})


def start_keeping(visitor: Visitor) -> None:
    """Starts the job whose result is a file of the records that have no error."""
    result = RESULT.require(visitor)
    rows = (
        kept_rows(result.frame, result.summary)
        if result.summary and "shards" not in result.summary
        else {}
    )
    if not any(rows.values()):
        raise ExplorerError("No record is free of errors. Correct them, and audit again.")

    def download() -> dict[str, str]:
        name, data = worker.run(
            Task.READ_DATA_SET, uploaded_files.kept_file, result.corpus.path, rows
        )
        newer = visitor.jobs.get("count")
        if RESULT.get(visitor) is not result or (newer and not newer.done):
            raise ExplorerError("The files or settings have changed. Download from the new audit.")
        return {"name": name, "data": b64encode(data).decode()}

    visitor.start("keep", download, "Copying the records…")


CALLS = [file, listing, counts, record, first_fault, start_keeping]
