"""What the server keeps for each open page. A visitor is known only by a random key."""

import tempfile
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, Field

from explorer import policy, worker
from explorer.analysis.profile import Profile, profile
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec, remote
from explorer.ui.tasks import Task

if TYPE_CHECKING:
    import pandas as pd

    from explorer.ui.explore.edition import Edition

Name = Annotated[str, Field(max_length=1000)]


class Selection(BaseModel):
    """Who is asking, and about which tokenizers. Every call from the page starts with this."""

    visitor: str = Field(pattern=r"^[0-9a-f]{32}$")
    tokenizers: list[Name] = Field(default=[], max_length=policy.current().columns)


class Visitor:
    def __init__(self, launched: dict[str, Spec], folder: Path) -> None:
        self.lock = threading.RLock()
        self.seen = time.monotonic()
        # When this changes, the page knows that the server has forgotten it.
        self.session = uuid.uuid4().hex
        self.launched, self._folder = launched, folder
        self.own: dict[str, Spec] = {}
        self.recipes: dict[str, str] = {}
        self.loads: dict[Spec, Task[Profile]] = {}
        self.edition: Edition | None = None
        # Zips of the files given to the Files and Train tabs, and all that is on disk.
        self.corpora: dict[str, Path] = {}
        self.stored: list[Path] = []
        self.counts: pd.DataFrame | None = None
        self.trained: str | None = None
        # The latest run of each long job. An older run sees that it is not, and stops.
        self.runs: dict[str, object] = {}

    def spec(self, name: str) -> Spec:
        return self.own.get(name) or self.launched.get(name) or _remote(name)

    def loading(self, spec: Spec) -> Task[Profile]:
        with self.lock:
            if spec not in self.loads:
                while len(self.loads) >= policy.current().visitor_tokenizers:
                    del self.loads[next(iter(self.loads))]
                self.loads[spec] = Task(lambda: profile_of(spec), f"Loading {spec.name}…")
            return self.loads[spec]

    def new_file(self) -> Path:
        self.stored.append(self._folder / f"{uuid.uuid4().hex}.zip")
        return self.stored[-1]

    def delete(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self.stored = [other for other in self.stored if other != path]

    def held_bytes(self) -> int:
        counted = 0 if self.counts is None else 400 * len(self.counts)
        return (
            counted + len(self.trained or "") + (self.edition.held_bytes() if self.edition else 0)
        )

    def leave(self) -> None:
        self.runs.clear()
        for spec in self.own.values():
            worker.stop(spec)
        for path in self.stored:
            self.delete(path)


_remote = lru_cache(maxsize=256)(remote)
_profiles: dict[Spec, Profile] = {}


def profile_of(spec: Spec) -> Profile:
    found = _profiles.get(spec) or worker.run(profile, spec)
    if spec.trusted:
        _profiles[spec] = found
    return found


class Visitors:
    """All of them, within the policy's bounds. The page sends again what the server forgot."""

    def __init__(self, launched: Sequence[Spec]) -> None:
        self.launched: dict[str, Spec] = {}
        for spec in launched:
            taken = self.launched.get(spec.name, spec) != spec and spec.source == "object"
            self.launched[f"{spec.name} ({len(self.launched) + 1})" if taken else spec.name] = spec
        self._all: OrderedDict[str, Visitor] = OrderedDict()
        self._lock = threading.Lock()
        # Private to this process, outside anything that Gradio serves, and removed on exit.
        self._uploads = tempfile.TemporaryDirectory(prefix="tokenizer-explorer-")
        threading.Thread(target=self._sweep_for_ever, daemon=True).start()

    def __getitem__(self, key: str) -> Visitor:
        with self._lock:
            visitor = self._all.pop(key, None) or Visitor(self.launched, Path(self._uploads.name))
            visitor.seen, self._all[key] = time.monotonic(), visitor
            crowd = list(self._all)[: -policy.current().visitors]
        for other in crowd:
            self.forget(other)
        return visitor

    def forget(self, key: str) -> None:
        with self._lock:
            visitor = self._all.pop(key, None)
        if visitor:
            visitor.leave()

    def require_room(self, size: int) -> None:
        stored = sum(path.stat().st_size for path in Path(self._uploads.name).iterdir())
        if stored + size > policy.current().stored_bytes:
            raise ExplorerError("The server has no room for more uploads. Try again later.")

    def sweep(self) -> None:
        limits, held = policy.current(), 0
        with self._lock:
            newest_first = list(reversed(self._all.items()))
        for key, visitor in newest_first:
            if time.monotonic() - visitor.seen > limits.visitor_seconds:
                self.forget(key)
            elif held > limits.held_bytes:
                visitor.edition = visitor.counts = None
            held += visitor.held_bytes()

    def _sweep_for_ever(self) -> None:
        while True:
            time.sleep(2)
            self.sweep()
