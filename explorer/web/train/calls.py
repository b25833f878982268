"""The page's calls for training, extending and saving a tokenizer."""

import re
from base64 import b64encode
from typing import Any

from explorer import worker
from explorer.tools.design import save as saving
from explorer.web.backend.visitors import Named, Selection, Visitor
from explorer.web.train import reports, runs
from explorer.web.train.runs import LAST_RUN, TrainingForm
from explorer.worker import Task


class AtStep(Selection):
    number: int


def start_training(visitor: Visitor, request: TrainingForm) -> dict[str, str]:
    def trained() -> dict[str, Any]:
        run = runs.run(visitor, request)
        return {"name": run.name, "report": reports.report(run), "files": run.files}

    visitor.start("train", trained, "Starting")
    return {}


def training_step(visitor: Visitor, request: AtStep) -> dict[str, str]:
    return {"html": reports.step(LAST_RUN.require(visitor), request.number)}


def start_saving(visitor: Visitor, request: Named) -> dict[str, str]:
    folder = re.sub(r"[^\w.+-]+", "-", request.name).strip(".-") or "tokenizer"
    spec = visitor.spec(request.name)

    def zipped() -> dict[str, Any]:
        with runs.training_slot():
            packed, notes = worker.run(Task.SAVE_FROM_PAGE, saving.zipped, spec, folder)
        return {"file": f"{folder}.zip", "zip": b64encode(packed).decode(), "notes": notes}

    visitor.start("save", zipped, "checking it with transformers")
    return {}


CALLS = [start_training, training_step, start_saving]
