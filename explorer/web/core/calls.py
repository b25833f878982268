"""The calls that belong to no feature: the page's start, its heartbeat, and following a job."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from explorer.core.errors import PACKAGE, ExplorerError
from explorer.drawing.plots import PALETTE
from explorer.loading import catalogue, file_names
from explorer.runtime import policy
from explorer.web.backend.jobs import Job
from explorer.web.backend.visitors import Name, Visitor, edition_of
from explorer.web.core.templates import message, render

EXAMPLES = PACKAGE / "data" / "examples.toml"
# Patterns for a path or a file's start, so that the page sends the files that loading would read.
FILE_NAMES = {
    "ignored": file_names.IGNORED.pattern,
    "vocabulary": f"(^|/)({file_names.VOCABULARY.pattern})$",
    "standard": f"(^|/)({file_names.STANDARD.pattern})$",
    "companion": f"(^|/)({file_names.COMPANION.pattern})$",
    "vocabularyStart": file_names.VOCABULARY_START.pattern,
    "recipeText": f"^{file_names.RECIPE_TEXT.pattern}",
    "template": f"/{file_names.TEMPLATE_FOLDER}/[^/]+$",
}
POLL_SECONDS = 0.4


def start(visitor: Visitor) -> dict[str, Any]:
    return {
        "catalogue": {name: entry.about for name, entry in catalogue.listings().items()},
        "models": catalogue.model_names(),
        "usedBy": {name: entry.models for name, entry in catalogue.listings().items()},
        "unpublished": catalogue.unpublished(),
        "launched": visitor.launch.columns,
        "defaults": catalogue.DEFAULTS,
        "spares": catalogue.SPARES,
        "palette": PALETTE,
        "fileNames": FILE_NAMES,
        "limits": asdict(policy.current()),
        **tomllib.loads(EXAMPLES.read_text("utf-8")),
    }


def ping(visitor: Visitor) -> None:
    """The heartbeat: it keeps an open page's uploads, and lets the page notice a restart."""


def editions(visitor: Visitor, tokenizers: list[str]) -> dict[str, list[str]]:
    """The current edition of each column's tokenizer."""
    found = []
    for name in tokenizers:
        with suppress(ExplorerError):  # Its column says why there is no such tokenizer.
            found.append(edition_of(visitor.spec(name)))
    return {"editions": found}


def progress_html(job: Job[Any]) -> str:
    return render("core/parts.progress", doing=job.status, share=job.share)


def following(job: Job[Any]) -> Iterator[str]:
    """A job's progress as HTML, a few times a second, until the job is done."""
    while not job.wait(POLL_SECONDS):
        yield progress_html(job)


def job(visitor: Visitor, purpose: Name) -> dict[str, Any]:
    """A job's status, after a short wait. Only a job that succeeded has a `result`."""
    found = visitor.jobs.get(purpose)
    if found is None:
        raise ExplorerError("The server no longer has that work. Start it again.")
    if status := next(following(found), None):
        return {"done": False, "status": status}
    if found.error:
        return {"done": True, "status": message(found.error, error=not found.cancelled)}
    return {"done": True, "status": "", "result": found.value}


def cancel(visitor: Visitor, purpose: Name) -> None:
    visitor.cancel(purpose)


def start_afresh(visitor: Visitor) -> None:
    """Ends the visitor's jobs and drops their results, which the next user must not see."""
    with visitor.lock:
        for running in visitor.jobs.values():
            running.cancel()
        visitor.kept = {}


CALLS = [start, ping, editions, job, cancel, start_afresh]
