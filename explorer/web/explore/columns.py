"""The progress of each column: loading its tokenizer, encoding its input, or done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization
from explorer.loading.spec import Spec
from explorer.prompts.prompt import Prompt
from explorer.tools.document import Document
from explorer.web.backend.jobs import Job, wait_for_all, wait_for_any
from explorer.web.backend.revisions import SHORT, Column, Revision, is_traffic_heavy
from explorer.web.backend.visitors import Selection, Visitor
from explorer.worker.description import Description

SHORT_IN_HEAVY_TRAFFIC = 1000
# Seconds that a keystroke waits for a model server: enough for one that is near and idle.
SERVER_WAIT = 0.02


class AtRevision(Selection):
    revision: int


@dataclass
class ColumnResult:
    """A column's state for one revision: its prompt, its error, or the job that it waits for."""

    name: str
    revision: Revision
    spec: Spec | None = None
    description: Description | None = None
    prompt: Prompt | None = None
    error: ExplorerError | None = None
    # The job that the column is waiting for: the tokenizer's load, or the encoding.
    job: Job[Any] | None = None

    @property
    def document(self) -> Document:
        return self.revision.document_for(self.name)

    @property
    def tokens(self) -> Tokenization | None:
        return self.prompt.tokens if self.prompt else None

    @property
    def is_final(self) -> bool:
        return bool(self.prompt or self.error)

    @property
    def has_slow_calls(self) -> bool:
        """Whether each text goes over the network. Until the tokenizer loads, its spec tells."""
        if self.description:
            return self.description.facts.has_slow_calls
        return self.spec is not None and self.spec.is_remote

    @property
    def can_preview(self) -> bool:
        if not (self.spec and self.description and self.revision.shared_text is not None):
            return False
        is_quick = self.description.facts.local and not self.has_slow_calls
        short = SHORT_IN_HEAVY_TRAFFIC if is_traffic_heavy() else SHORT
        return is_quick and worker.is_ready(self.spec) and len(self.document.source) > short


def columns_of(
    visitor: Visitor,
    revision: Revision,
    names: Sequence[str],
    timeout: float,
    settle: bool = False,
) -> list[ColumnResult]:
    """Each column's progress after at most `timeout`. Long texts are encoded only on `settle`."""
    columns = [_progress_of(visitor, revision, name, settle) for name in names]
    waiting = [(column, column.job) for column in columns if column.job]
    if not waiting:
        return columns
    if settle:
        wait_for_any((job for _, job in waiting), timeout)
    else:
        # Wait only for columns that have no preview to show, and have not been slow already.
        blank = [(col, job) for col, job in waiting if job.age < 0.05 and not col.can_preview]
        wait_for_all((job for column, job in blank if not column.has_slow_calls), timeout)
        wait_for_all((job for column, job in blank if column.has_slow_calls), SERVER_WAIT)
    return [_progress_of(visitor, revision, name, settle) for name in names]


def settled(visitor: Visitor, request: AtRevision, names: Sequence[str]) -> list[ColumnResult]:
    """The named columns, once each has its tokens or its error."""
    while True:
        columns = columns_of(visitor, visitor.revision_at(request.revision), names, 1, settle=True)
        if all(column.is_final for column in columns):
            return columns


def _progress_of(visitor: Visitor, revision: Revision, name: str, settle: bool) -> ColumnResult:
    found = ColumnResult(name, revision)
    try:
        found.spec = visitor.spec(revision.sole_tokenizer or name)
    except ExplorerError as unknown:
        found.error = unknown
        return found
    load = visitor.loading(found.spec)
    if not load.done:
        found.job = load
        return found
    found.description, found.error = load.value, load.error
    column = Column(found.document, found.spec)
    if found.error or not (settle or revision.encodings.started(column) or not found.can_preview):
        return found
    job = revision.encodings.start(column)
    if job.done and job is revision.encodings.started(column):
        found.prompt, found.error = job.value, job.error
    else:
        found.job = job
    return found
