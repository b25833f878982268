"""The page's calls for training, extending and saving a tokenizer."""

import re
import uuid
from base64 import b64encode
from typing import Any

from explorer import policy, worker
from explorer.errors import ExplorerError
from explorer.server.visitors import Named, Selection, Visitor
from explorer.training import save as saving
from explorer.training.extend import Extension
from explorer.web.core.templates import message, render
from explorer.web.train import reports, runs
from explorer.web.train.runs import LAST, Order

PURPOSE = "train"
POLL_SECONDS = 0.4


class AtStep(Selection):
    number: int


def start_training(visitor: Visitor, request: Order) -> dict[str, str]:
    """Returns at once, so a Cancel that follows always finds the job."""
    visitor.start(PURPOSE, lambda: runs.run(visitor, request), "Starting")
    return {}


def training(visitor: Visitor, request: Selection) -> dict[str, Any]:
    """How it is going. A run that fails sends no report, so the page keeps the last."""
    job = visitor.jobs.get(PURPOSE)
    if job is None:
        raise ExplorerError("The server no longer has that training. Start it again.")
    if not job.wait(POLL_SECONDS):
        return {"done": False, "status": render("core/progress", doing=job.status, share=job.share)}
    if job.error:
        return {"done": True, "status": message(job.error, error=not job.cancelled)}
    run = LAST.require(visitor)
    return {"done": True, "status": "", "name": run.name, "report": reports.report(run)}


def cancel_training(visitor: Visitor, request: Selection) -> dict[str, str]:
    visitor.cancel(PURPOSE)
    return {}


def trained(visitor: Visitor, request: Selection) -> dict[str, Any]:
    """The tokenizer's files, and for an extension the export. The page keeps them."""
    run = LAST.require(visitor)
    export = run.result.export() if isinstance(run.result, Extension) else None
    return {"files": run.files, "export": export}


def training_step(visitor: Visitor, request: AtStep) -> dict[str, str]:
    return {"html": reports.step(LAST.require(visitor), request.number)}


def save_tokenizer(visitor: Visitor, request: Named) -> dict[str, Any]:
    folder = re.sub(r"[^\w.+-]+", "-", request.name).strip(".-") or "tokenizer"
    spec, deadline = visitor.spec(request.name), policy.current().train_seconds

    def zipped() -> tuple[bytes, list[str]]:
        with runs.turn():
            return worker.run(saving.zipped, spec, folder, deadline=deadline, lane="save")

    # As a job, it stops when the page closes.
    purpose = f"save {uuid.uuid4()}"
    try:
        packed, notes = visitor.start(purpose, zipped).result()
    finally:
        visitor.jobs.pop(purpose, None)
    return {"file": f"{folder}.zip", "zip": b64encode(packed).decode(), "notes": notes}


CALLS = [start_training, training, cancel_training, trained, training_step, save_tokenizer]
