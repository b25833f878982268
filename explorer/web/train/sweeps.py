"""Runs the Train tab's sweep, and adds any of its points to the visitor's own tokenizers."""

from io import BytesIO
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from explorer.core.errors import ExplorerError, whole_number
from explorer.corpus.reader import Reader
from explorer.runtime import progress
from explorer.tools.design import sweep as sweeping
from explorer.tools.design.train import PATTERNS
from explorer.tools.design.training_text import TrainingText
from explorer.web.backend import user_tokenizers
from explorer.web.backend.uploaded_files import files_in
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Kept, Name, Selection, Visitor
from explorer.web.core.templates import render
from explorer.web.train import runs

Choices = Annotated[list[Name], Field(max_length=10)]


class SweepForm(Selection):
    sizes: Name
    patterns: Choices
    digits: Choices
    indentation: Choices
    specials: str = Field(max_length=50_000)
    width: Name


class SweepRun(NamedTuple):
    result: sweeping.Sweep
    width: int
    # The name of each point that has been made a tokenizer, by its place.
    names: dict[int, str]


LAST_SWEEP = Kept[SweepRun](lambda run: 2 * sum(map(len, run.result.largest.values())))


def start_sweep(visitor: Visitor, request: SweepForm) -> None:
    visitor.start("train", lambda: _sweep(visitor, request), "Starting")


def _sweep(visitor: Visitor, form: SweepForm) -> dict[str, Any]:
    sizes, specials = sweeping.sizes_in(form.sizes), runs.specials_in(form.specials)
    planned = sweeping.plan(sizes, form.patterns, form.digits, form.indentation, specials)
    typed = form.width.strip().replace(",", "")
    width = whole_number("The width", int(typed) if typed.isdecimal() else typed, most=10**6)
    corpus, held_out = visitor.corpora["train"], visitor.corpora["held_out"]
    with runs.training_slot():
        progress.report("Reading the files")
        given = files_in(held_out.path) if held_out.path else None
        text = TrainingText.of_files(files_in(corpus.path), Reader(on_page=True), given, whole=True)
        result = sweeping.sweep(text, planned, form.tokenizers, visitor.spec)
    progress.checkpoint()
    LAST_SWEEP.set(visitor, SweepRun(result, width, {}))
    report = render(
        "train/swept",
        result=result,
        width=width,
        legend=sweeping.legend(width),
        corpus=corpus,
        held_out=held_out,
        skipped=text.skipped,
    )
    return {"report": report, "files": {}, "outlasts_reload": True}


def choose_point(visitor: Visitor, place: int) -> dict[str, Any]:
    """Makes a point a tokenizer, unless it is one already."""
    run = LAST_SWEEP.require(visitor)
    if not 0 <= place < len(run.result.points):
        raise ExplorerError("That point is of another sweep. Run it again.")
    point = run.result.points[place]
    content = run.result.tokenizer_json(point)
    pattern, *rules = point.design
    words = [pattern if pattern in PATTERNS else "regex", *filter(None, rules), str(point.size)]
    with visitor.own_lock:
        if run.names.get(place) not in visitor.own:
            upload = Upload("tokenizer.json", BytesIO(content.encode()))
            run.names[place] = user_tokenizers.add_files(visitor, [upload], "-".join(words))
    buttons = render("train/parts.buttons", name=run.names[place], file="tokenizer.json")
    return {"name": run.names[place], "buttons": buttons, "files": {"tokenizer.json": content}}
