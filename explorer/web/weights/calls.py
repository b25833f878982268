"""The page's calls that load a model's weights, and that ask about them."""

import shutil
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from explorer import worker
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import readable
from explorer.engines.tokenizer import Tokenizer
from explorer.model.checkpoint import SINGLE, Checkpoint
from explorer.model.hub import Download
from explorer.model.judge import NO_GROUP
from explorer.model.neighbours import nearest
from explorer.model.reading import matrices_in
from explorer.runtime import policy, progress
from explorer.web.backend.routes import Receiver
from explorer.web.backend.uploads import Upload, about
from explorer.web.backend.visitors import Name, Selection, Visitor
from explorer.web.core.templates import render
from explorer.web.weights import loaded
from explorer.worker import Task

NEIGHBOURS = 8


class Panel(Selection):
    name: Name
    # Whether the browser holds the model's files, and the size of a download that awaits a yes.
    dropped: bool = False
    size: int | None = None
    # Which of the visitor's files the loaded weights came from.
    origin: Name = ""


class Folder(BaseModel):
    """What an upload of weights is: for which tokenizer, and the whole size of each file."""

    name: Name
    sizes: dict[str, int] = {}


def weights_panel(visitor: Visitor, request: Panel) -> dict[str, Any]:
    """What was found in a tokenizer's weights, or the offer to load them."""
    weights, problem, facts = None, None, visitor.facts(request.name)
    try:
        weights = loaded.or_from_folder(visitor, request.name)
    except ExplorerError as error:
        problem = str(error)
    html = render(
        "weights/panel",
        request=request,
        weights=weights,
        counts=weights and Counter(weights.states[weights.ids]),
        no_group=NO_GROUP,
        problem=problem,
        on_hub=isinstance(facts.checkpoint, str),
        limits=policy.current(),
    )
    return {"html": html}


def start_weights(visitor: Visitor, name: Name, download: bool = False) -> None:
    """Starts a job that loads a Hub model's weights. Without `download`, it gives their size."""

    def load() -> dict[str, Any]:
        facts = visitor.facts(name)
        if not isinstance(facts.checkpoint, str):
            raise ExplorerError(f"{name} is not from the Hub. Choose its folder.")
        embedding = Download(facts.checkpoint, facts.size or 0)
        if not (download or embedding.is_cached):
            return {"size": embedding.size}
        progress.report("Downloading")
        _load_file(visitor, name, embedding.fetch())
        return {"caveat": embedding.caveat}

    visitor.start("weights", load, "Looking for the weights")


def _load_file(visitor: Visitor, name: str, path: Path) -> None:
    """Loads the embeddings in a safetensors file. For an adapter, it downloads the base's too."""
    matrices = matrices_in({SINGLE: path}, visitor.facts(name).size or 0, download=True)
    loaded.load(visitor, visitor.spec(name), matrices)


def weights_marks(visitor: Visitor, tokenizers: list[str]) -> dict[str, Any]:
    """For each tokenizer whose weights are at hand, the ids to mark in Explore."""
    marks = []
    for name in tokenizers:
        if weights := loaded.at_hand(visitor, name):
            never = weights.least_trained("never", "invalid").tolist()
            marks.append((name, never, weights.least_trained("barely").tolist()))
    return {"marks": marks}


def weights_neighbours(visitor: Visitor, name: Name, id: int) -> dict[str, str]:
    spec = visitor.spec(name)
    weights = loaded.of(visitor, spec)
    if weights is None or id not in weights.ids:
        raise ExplorerError("The server no longer holds the weights. Load them in Vocabulary.")
    found = nearest(weights, id, NEIGHBOURS)
    texts = worker.run(Task.QUERY, _texts, spec, [neighbour.id for neighbour in found])
    return {"html": render("weights/neighbours", found=zip(found, texts, strict=True))}


def _texts(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    return [readable(tokenizer.required_vocabulary().spellings[id_]) for id_ in ids]


def receive_headers(visitor: Visitor, uploads: Sequence[Upload]) -> dict[str, Any]:
    """Reads each weights file's header, and names the byte ranges for the browser to send.

    The other files are those of the tokenizer in the same folder.
    """
    folder, given = about(uploads, Folder)
    vocab_size, sizes = visitor.facts(folder.name).size, folder.sizes
    if not sizes:
        raise ExplorerError("There are no safetensors files in that. Choose the model's folder.")
    starts = dict.fromkeys(sizes, b"")
    starts |= {file.name: file.stream.read() for file in given if file.name in sizes}
    files = Checkpoint(sizes, sizes.__getitem__, lambda name, start, end: starts[name][start:end])
    excerpt = files.excerpt(vocab_size or 0)
    beside = [file for file in given if file.name not in sizes]
    return {
        "compared": loaded.require_match(visitor, folder.name, beside, excerpt),
        "size": policy.describe_size(excerpt.size_to_transfer()),
        "header": b64encode(excerpt.header()).decode(),
        "ranges": [(tensor.file, tensor.start, tensor.end) for tensor in excerpt.tensors],
    }


def receive_tensors(visitor: Visitor, uploads: Sequence[Upload]) -> None:
    """Loads an uploaded safetensors file, which holds only the embedding's bytes."""
    folder, given = about(uploads, Folder)
    path = visitor.new_file()
    try:
        with explained("The weights cannot be stored"), path.open("wb") as file:
            shutil.copyfileobj(given[0].stream, file)
        _load_file(visitor, folder.name, path)
    except ExplorerError:
        visitor.delete(path)
        raise


CALLS = [weights_panel, start_weights, weights_marks, weights_neighbours]
RECEIVERS = {
    "weights_headers": Receiver(receive_headers, lambda: policy.current().tokenizer_bytes),
    "weights": Receiver(receive_tensors, lambda: policy.current().weights_bytes + policy.MB),
}
