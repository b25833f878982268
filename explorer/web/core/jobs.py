"""The page's calls that follow and cancel a job. Each feature has a call that starts its own."""

from typing import Any, Literal

from explorer.errors import ExplorerError
from explorer.server.jobs import Job
from explorer.server.visitors import Selection, Visitor
from explorer.web.core.templates import message, render

POLL_SECONDS = 0.4


class Purpose(Selection):
    purpose: Literal["compare", "train"]


def progress_html(job: Job[Any]) -> str:
    return render("core/progress", doing=job.status, share=job.share)


def job(visitor: Visitor, request: Purpose) -> dict[str, Any]:
    """How it is going, after a short wait. Only one that succeeded has a `result`."""
    found = visitor.jobs.get(request.purpose)
    if found is None:
        raise ExplorerError("The server no longer has that work. Start it again.")
    if not found.wait(POLL_SECONDS):
        return {"done": False, "status": progress_html(found)}
    if found.error:
        return {"done": True, "status": message(found.error, error=not found.cancelled)}
    return {"done": True, "status": "", "result": found.value}


def cancel(visitor: Visitor, request: Purpose) -> dict[str, str]:
    visitor.cancel(request.purpose)
    return {}


CALLS = [job, cancel]
