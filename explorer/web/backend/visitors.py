"""What the server keeps for each open page. A visitor is known only by a random key."""

import tempfile
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from cachetools import LRUCache, cached
from pydantic import BaseModel, Field

from explorer import worker
from explorer.core.errors import ExplorerError, reporting_bugs
from explorer.engines.engine import Facts
from explorer.loading.build import has_changed
from explorer.loading.spec import TRANSFORMERS, Spec, remote_spec, through_transformers
from explorer.runtime import policy
from explorer.web.backend.jobs import Job
from explorer.web.backend.revisions import Outdated, Revision
from explorer.worker import Task
from explorer.worker.description import Description, describe

Value = TypeVar("Value")
Name = Annotated[str, Field(max_length=1000)]


class Selection(BaseModel):
    """Who is asking, and about which tokenizers. Every call from the page starts with this."""

    visitor: str = Field(pattern=r"^[0-9a-f]{32}$")
    tokenizers: list[Name] = Field(default=[], max_length=policy.current().columns)


class CorpusDescription(BaseModel):
    """What the page says of the files that it uploads to the Files or Train tab."""

    # Their identity, and what to call them in a result. See core/results.js.
    edition: Name = ""
    words: Name = "the sample files"
    # The page numbers its uploads, as they may arrive in another order than they were chosen.
    number: int = 0
    # Some of the files and folders that .gitignore excludes, and how many there are.
    ignored: list[Name] = []
    ignored_count: int = 0


class Corpus(CorpusDescription):
    """The files that the Files or Train tab works on: their zip, or None for the samples."""

    path: Path | None = None


class Launch(NamedTuple):
    """What the server was started with: the first columns, and a teacher's folder of lessons."""

    columns: list[str]
    lessons: Path | None


def edition_of(*specs: Spec) -> str:
    """A string that changes when a tokenizer is reloaded or edited. See core/results.js."""
    return str(hash(specs))


class Visitor:
    """One open page's state, which many threads use at once."""

    def __init__(self, launch: Launch, launched: dict[str, Spec], folder: Path) -> None:
        # Every keystroke needs `lock`. A change to `own`, which may take seconds, holds `own_lock`.
        self.lock, self.own_lock = threading.RLock(), threading.RLock()
        self.seen = time.monotonic()
        # When this changes, the page knows that the server has forgotten it.
        self.session = uuid.uuid4().hex
        # All visitors share `launched`, so that a reload by one reaches them all. It has the
        # tokenizers of the launch's columns, and those of its lessons.
        self.launch, self.launched, self._folder = launch, launched, folder
        self.own: dict[str, Spec] = {}
        self.recipes: dict[str, str] = {}
        # Edited chat templates by column: each is Jinja, or the name of one of the tokenizer's.
        self.templates: dict[str, str] = {}
        self.loads: LRUCache[Spec, Job[Description]] = LRUCache(policy.current().visitor_tokenizers)
        self.revision: Revision | None = None
        self.corpora = {"files": Corpus(), "train": Corpus(), "held_out": Corpus()}
        # Every file that this visitor has on disk.
        self.stored: list[Path] = []
        self.jobs: dict[str, Job[Any]] = {}
        self.kept: dict[Kept[Any], Any] = {}
        self._has_left = False

    def spec(self, name: str) -> Spec:
        """The spec of the column of this name, with the visitor's edit of its chat template."""
        spec, edits = spec_named(name, self.launched | self.own), self.templates
        template = edits.get(name, edits.get(name.removeprefix(TRANSFORMERS)))
        return spec if template is None else replace(spec, template=template)

    def specs(self) -> dict[str, Spec]:
        """The launched tokenizers and the visitor's own, by name."""
        known = self.launched | self.own
        return {name: spec_named(name, known) for name in known}

    def loading(self, spec: Spec) -> Job[Description]:
        """The job that loads a tokenizer. It describes the tokenizer with its own template."""
        spec = spec.unedited
        with self.lock:
            job = self.loads.get(spec)
            if not job or job.is_due_again or (job.value and has_changed(spec, job.value.facts)):
                self.loads[spec] = Job(lambda: description_of(spec), f"Loading {spec.name}…")
            return self.loads[spec]

    def facts(self, name: str) -> Facts:
        """The facts of the tokenizer of this name. Waits for it to load."""
        return self.loading(self.spec(name)).result().facts

    def revision_at(self, number: int | None) -> Revision:
        revision = self.revision
        if revision is None or revision.number != number:
            raise Outdated
        return revision

    def start(self, purpose: str, work: Callable[[], Value], status: str = "") -> Job[Value]:
        """Starts a job, and cancels the last one for that purpose. Closing the page cancels it."""
        with self.lock:
            self.cancel(purpose)
            job = self.jobs[purpose] = Job(work, status)
            if self._has_left:
                job.cancel()
        return job

    def cancel(self, purpose: str) -> None:
        if job := self.jobs.get(purpose):
            job.cancel()

    def new_file(self) -> Path:
        """An empty file, which is deleted when the visitor leaves."""
        path = self._folder / f"{uuid.uuid4().hex}.zip"
        with self.lock:
            self.require_present()
            path.touch()
            self.stored.append(path)
        return path

    def require_present(self) -> None:
        if self._has_left:
            raise ExplorerError("The server has closed this page's session. Try again.")

    def delete(self, path: Path) -> None:
        with self.lock:
            self.stored = [other for other in self.stored if other != path]
        path.unlink(missing_ok=True)

    def held_bytes(self) -> int:
        revision, kept = self.revision, dict(self.kept)
        sizes = (slot.size(value) for slot, value in kept.items())
        return sum(sizes) + (revision.held_bytes() if revision else 0)

    def drop_results(self) -> None:
        with self.lock:
            self.revision, self.kept = None, {}
            self.jobs = {purpose: job for purpose, job in self.jobs.items() if not job.done}

    def leave(self) -> None:
        with self.lock:
            self._has_left = True
            for job in self.jobs.values():
                job.cancel()
            if self.revision:
                self.revision.encodings.cancel()
        for name in list(self.own):
            worker.stop(self.spec(name))
        for path in self.stored:
            self.delete(path)


class Kept(Generic[Value]):
    """A slot for a tab's last result, one for each visitor. It is emptied if memory is short."""

    def __init__(self, size: Callable[[Value], int]) -> None:
        self.size = size

    def get(self, visitor: Visitor) -> Value | None:
        return visitor.kept.get(self)

    def require(self, visitor: Visitor) -> Value:
        if (value := self.get(visitor)) is None:
            raise ExplorerError("The server no longer holds that result. Run it again.")
        return value

    def set(self, visitor: Visitor, value: Value) -> None:
        visitor.kept[self] = value


_remote = lru_cache(maxsize=256)(remote_spec)


def spec_named(name: str, known: dict[str, Spec]) -> Spec:
    """The spec that a name means now. A recipe's base is looked up afresh, by its name."""
    if name not in known:
        base = name.removeprefix(TRANSFORMERS)
        return through_transformers(spec_named(base, known)) if base in known else _remote(name)
    spec = known[name]
    if spec.source == "upload" and spec.base:
        return replace(spec, base=spec_named(spec.base.name, known))
    return spec


def description_of(spec: Spec) -> Description:
    spec = spec.unedited
    if spec.trusted and not has_changed(spec, (shared := _shared_description(spec)).facts):
        return shared
    return worker.run(Task.QUERY, describe, spec)


@cached({}, condition=threading.Condition())
def _shared_description(spec: Spec) -> Description:
    return worker.run(Task.QUERY, describe, spec)


class Visitors:
    """Every visitor, within the policy's limits. A page sends again what the server forgot."""

    def __init__(self, launched: Sequence[Spec], lessons: Path | None = None) -> None:
        self.launched: dict[str, Spec] = {}
        for spec in launched:
            taken = self.launched.get(spec.name, spec) != spec and spec.source == "object"
            self.launched[f"{spec.name} ({len(self.launched) + 1})" if taken else spec.name] = spec
        self._launch = Launch(list(self.launched), lessons)
        # When this changes, the page knows that the server was restarted.
        self.boot = uuid.uuid4().hex
        self._all: OrderedDict[str, Visitor] = OrderedDict()
        self._lock = threading.Lock()
        # Private to this process, outside anything that Gradio serves, and removed on exit.
        self._uploads = tempfile.TemporaryDirectory(prefix="tokenizer-explorer-")
        threading.Thread(target=self._sweep_for_ever, daemon=True).start()

    def __getitem__(self, key: str) -> Visitor:
        with self._lock:
            folder = Path(self._uploads.name)
            visitor = self._all.pop(key, None) or Visitor(self._launch, self.launched, folder)
            visitor.seen, self._all[key] = time.monotonic(), visitor
            crowd = list(self._all)[: -policy.current().visitors]
        for other in crowd:
            self.forget(other)
        return visitor

    def spec(self, name: str) -> Spec:
        """A name's spec for the HTTP API, whose callers have no tokenizers of their own."""
        return spec_named(name, self.launched)

    def forget(self, key: str) -> None:
        with self._lock:
            visitor = self._all.pop(key, None)
        if visitor:
            visitor.leave()

    def require_room(self, size: int) -> None:
        for path in Path(self._uploads.name).iterdir():
            with suppress(FileNotFoundError):  # Its visitor has just left.
                size += path.stat().st_size
        if size > policy.current().stored_bytes:
            raise ExplorerError("The server has no room for more uploads. Try again later.")

    def sweep(self) -> None:
        """Forgets idle visitors, and drops the results of the least recent if memory is short."""
        limits, held = policy.current(), 0
        with self._lock:
            newest_first = list(reversed(self._all.items()))
        for key, visitor in newest_first:
            # A fault with one visitor is logged, and the sweep goes on.
            with suppress(ExplorerError), reporting_bugs():
                if time.monotonic() - visitor.seen > limits.visitor_seconds:
                    self.forget(key)
                elif held > limits.held_bytes:
                    visitor.drop_results()
                held += visitor.held_bytes()

    def _sweep_for_ever(self) -> None:
        while True:
            time.sleep(2)
            self.sweep()
