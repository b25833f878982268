"""Runs the Train tab's form, for one tokenizer or a sweep, and makes a result the visitor's own."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from explorer import worker
from explorer.core.errors import ExplorerError, whole_number
from explorer.core.wording import plural
from explorer.corpus.reader import Reader
from explorer.runtime import progress
from explorer.tools.design import extend as extending
from explorer.tools.design import sweep as sweeping
from explorer.tools.design import train as training
from explorer.tools.design.training_text import TrainingText
from explorer.web.backend import user_tokenizers
from explorer.web.backend.uploaded_files import files_in
from explorer.web.backend.uploads import Upload
from explorer.web.backend.visitors import Corpus, Kept, Name, Selection, Visitor
from explorer.web.core.templates import render
from explorer.worker import Task

# In a list of specials: a name in quotes, one in brackets, or a plain word.
SPECIAL = re.compile(r""""([^"]+)"|'([^']+)'|(<+[^<>\s]+>+|\[[^][\s]+\]|[^\s,;]+)""")
# Training runs that may go on at once. Each may need a worker's whole memory.
_slots = threading.BoundedSemaphore(2)
Choices = Annotated[list[Name], Field(max_length=10)]


class TrainingForm(Selection):
    # The tokenizer to extend. With none, training starts from the bytes.
    base: Name = ""
    # The editor's text, in place of the files.
    text: str | None = None
    text_edition: Name = ""
    # The size of the vocabulary, or with a base the number of tokens to add.
    size: float | None = 1000.0
    pattern: Name = "cl100k"
    specials: str = Field(" ".join(training.SPECIALS), max_length=50_000)
    digits: Name = ""
    indentation: Name = ""


class TrainingRun(NamedTuple):
    """A tokenizer that was trained or extended in the page, and what it was made from."""

    name: str
    files: dict[str, str]
    result: training.Trained | extending.Extension
    wanted: int
    skipped: list[str]
    corpus: Corpus
    on_samples: bool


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


LAST_RUN = Kept[TrainingRun](lambda run: 2 * sum(map(len, run.files.values())))
LAST_SWEEP = Kept[SweepRun](lambda run: 2 * sum(map(len, run.result.largest.values())))


def run(visitor: Visitor, form: TrainingForm) -> TrainingRun:
    wanted = int(form.size) if form.size and form.size.is_integer() else 0
    corpus = visitor.corpora["train"]
    if form.text is not None:
        words = f"the text that you typed ({plural(len(form.text), 'character')})"
        corpus = Corpus(edition=form.text_edition, words=words)
    result: training.Trained | extending.Extension
    if form.base:
        extending.require_count(wanted)
        spec = visitor.spec(form.base)
        with training_slot():
            progress.report(f"Loading {form.base}")
            base = worker.run(Task.SAVE_FROM_PAGE, extending.base_of, spec)
            base = base._replace(name=form.base)
            result = extending.in_worker(base, text := _text(corpus, form), wanted)
        name, files = result.name, result.files
    else:
        chosen = training.settings(
            wanted,
            form.pattern or "cl100k",
            specials_in(form.specials),
            form.digits or None,
            form.indentation or None,
        )
        with training_slot():
            result = training.in_worker(text := _text(corpus, form), chosen)
        name, files = f"trained-{result.size}", {"tokenizer.json": result.json}
    progress.report("Adding it as a column")
    name = _add(visitor, files, name)
    progress.checkpoint()
    on_samples = form.text is None and corpus.path is None
    done = TrainingRun(name, files, result, wanted, text.skipped, corpus, on_samples)
    LAST_RUN.set(visitor, done)
    visitor.kept.pop(LAST_SWEEP, None)
    return done


def start_sweep(visitor: Visitor, request: SweepForm) -> None:
    visitor.start("train", lambda: _sweep(visitor, request), "Starting")


def _sweep(visitor: Visitor, form: SweepForm) -> dict[str, Any]:
    sizes, specials = sweeping.sizes_in(form.sizes), specials_in(form.specials)
    planned = sweeping.plan(sizes, form.patterns, form.digits, form.indentation, specials)
    typed = form.width.strip().replace(",", "")
    width = whole_number("The width", int(typed) if typed.isdecimal() else typed, most=10**6)
    corpus, held_out = visitor.corpora["train"], visitor.corpora["held_out"]
    with training_slot():
        progress.report("Reading the files")
        given = files_in(held_out.path) if held_out.path else None
        text = TrainingText.of_files(files_in(corpus.path), Reader(on_page=True), given, whole=True)
        result = sweeping.sweep(text, planned, form.tokenizers, visitor.spec)
    progress.checkpoint()
    LAST_SWEEP.set(visitor, SweepRun(result, width, {}))
    shown = {"result": result, "width": width, "legend": sweeping.legend(width)}
    report = render("train/swept", **shown, corpus=corpus, held_out=held_out, skipped=text.skipped)
    return {"report": report, "files": {}, "outlasts_reload": True}


def choose_point(visitor: Visitor, place: int) -> dict[str, Any]:
    """Makes a point a tokenizer, unless it is one already."""
    run = LAST_SWEEP.require(visitor)
    if not 0 <= place < len(run.result.points):
        raise ExplorerError("That point is of another sweep. Run it again.")
    point = run.result.points[place]
    files = {"tokenizer.json": run.result.tokenizer_json(point)}
    pattern, *rules = point.design
    words = [
        pattern if pattern in training.PATTERNS else "regex",
        *filter(None, rules),
        str(point.size),
    ]
    with visitor.own_lock:
        if run.names.get(place) not in visitor.own:
            run.names[place] = _add(visitor, files, "-".join(words))
    buttons = render("train/parts.buttons", name=run.names[place], file="tokenizer.json")
    return {"name": run.names[place], "buttons": buttons, "files": files}


def _add(visitor: Visitor, files: dict[str, str], name: str) -> str:
    uploads = [Upload(file, BytesIO(content.encode())) for file, content in files.items()]
    return user_tokenizers.add_files(visitor, uploads, name)


def specials_in(typed: str) -> list[str]:
    """The typed special tokens: `<s>,</s>`, `<s></s>` and `["<s>", "</s>"]` all give two."""
    listed = re.fullmatch(r"""\s*\[(\s*["'<].*)\]\s*""", typed, re.S)
    return ["".join(parts) for parts in SPECIAL.findall(listed[1] if listed else typed)]


def _text(corpus: Corpus, form: TrainingForm) -> TrainingText:
    if form.text == "":
        raise ExplorerError("The editor is empty. Type a text in Explore first.")
    if form.text:
        return TrainingText.of_texts([form.text])
    progress.report("Reading the files")
    return TrainingText.of_files(files_in(corpus.path), Reader(on_page=True))


@contextmanager
def training_slot() -> Iterator[None]:
    while not _slots.acquire(timeout=0.1):
        progress.report("Waiting for other training to finish")
    try:
        yield
    finally:
        _slots.release()
