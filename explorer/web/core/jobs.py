"""The page's calls that follow and cancel a job. Each feature has a call that starts its own."""

from collections.abc import Iterator
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.web.backend.jobs import Job
from explorer.web.backend.visitors import Name, Selection, Visitor
from explorer.web.core.templates import message, render

POLL_SECONDS = 0.4


class Purpose(Selection):
    purpose: Name


def progress_html(job: Job[Any]) -> str:
    return render("core/progress", doing=job.status, share=job.share)


def following(job: Job[Any]) -> Iterator[str]:
    """A job's progress as HTML, a few times a second, until the job is done."""
    while not job.wait(POLL_SECONDS):
        yield progress_html(job)


def job(visitor: Visitor, request: Purpose) -> dict[str, Any]:
    """A job's status, after a short wait. Only a job that succeeded has a `result`."""
    found = visitor.jobs.get(request.purpose)
    if found is None:
        raise ExplorerError("The server no longer has that work. Start it again.")
    if status := next(following(found), None):
        return {"done": False, "status": status}
    if found.error:
        return {"done": True, "status": message(found.error, error=not found.cancelled)}
    return {"done": True, "status": "", "result": found.value}


def cancel(visitor: Visitor, request: Purpose) -> None:
    visitor.cancel(request.purpose)


CALLS = [job, cancel]
