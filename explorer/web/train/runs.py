"""One run of the Train tab: from what the form says to a tokenizer among the visitor's own."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

from pydantic import Field

from explorer import policy, progress, worker
from explorer.corpus.reader import Reader
from explorer.errors import ExplorerError
from explorer.server import user_tokenizers
from explorer.server.uploads import Upload
from explorer.server.visitors import Kept, Name, Selection, Visitor
from explorer.training import extend as extending
from explorer.training import train as training
from explorer.training import training_text as corpora
from explorer.web.core.corpora import corpus

# In a list of specials: a name in quotes, one in brackets, or a plain word.
SPECIAL = re.compile(r""""([^"]+)"|'([^']+)'|(<+[^<>\s]+>+|\[[^][\s]+\]|[^\s,;]+)""")
# Each may need a worker's whole memory.
_turns = threading.BoundedSemaphore(2)


class Order(Selection):
    # The tokenizer to extend. With none, training starts from the bytes.
    base: Name = ""
    # The editor's text, in place of the files.
    text: str | None = None
    # The size of the vocabulary, or with a base the number of tokens to add.
    size: float | None = 1000.0
    pattern: Name = "cl100k"
    specials: str = Field(" ".join(training.SPECIALS), max_length=50_000)
    digits: Name = ""
    indentation: Name = ""


class Run(NamedTuple):
    name: str
    files: dict[str, str]
    result: training.Trained | extending.Extension
    wanted: int
    skipped: list[str]
    on_samples: bool


LAST = Kept[Run](lambda run: 2 * sum(map(len, run.files.values())))


def run(visitor: Visitor, order: Order) -> Run:
    wanted = int(order.size) if order.size and order.size.is_integer() else 0
    skipped: list[str] = []
    result: training.Trained | extending.Extension
    if order.base:
        extending.require_count(wanted)
        spec, deadline = visitor.spec(order.base), policy.current().train_seconds
        with turn():
            progress.report(f"Loading {order.base}")
            base = worker.run(extending.base_of, spec, deadline=deadline, lane="save")
            base = base._replace(name=order.base)
            result = extending.in_worker(base, _corpus(visitor, order, skipped), wanted)
        name, files = result.name, result.files
    else:
        chosen = training.settings(
            wanted,
            order.pattern or "cl100k",
            specials_in(order.specials),
            order.digits or None,
            order.indentation or None,
        )
        with turn():
            result = training.in_worker(_corpus(visitor, order, skipped), chosen)
        name, files = f"trained-{result.size}", {"tokenizer.json": result.json}
    progress.report("Adding it as a column")
    uploads = [Upload(file, BytesIO(text.encode())) for file, text in files.items()]
    name = user_tokenizers.add_files(visitor, uploads, name)
    progress.checkpoint()
    on_samples = order.text is None and "train" not in visitor.corpora
    done = Run(name, files, result, wanted, skipped, on_samples)
    LAST.set(visitor, done)
    return done


def specials_in(typed: str) -> list[str]:
    """`<s>,</s>`, `<s> </s>`, `<s></s>` and `["<s>", "</s>"]` are all two tokens."""
    listed = re.fullmatch(r"""\s*\[(\s*["'<].*)\]\s*""", typed, re.S)
    return ["".join(parts) for parts in SPECIAL.findall(listed[1] if listed else typed)]


def _corpus(visitor: Visitor, order: Order, skipped: list[str]) -> corpora.Corpus:
    if order.text == "":
        raise ExplorerError("The editor is empty. Type a text in Explore first.")
    if order.text:
        return corpora.of_texts([order.text])
    progress.report("Reading the files")
    return corpora.of_files(corpus(visitor, "train"), Reader(on_page=True), skipped)


@contextmanager
def turn() -> Iterator[None]:
    while not _turns.acquire(timeout=0.1):
        progress.report("Waiting for other training to finish")
    try:
        yield
    finally:
        _turns.release()
