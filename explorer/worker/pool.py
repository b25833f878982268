"""The pool of workers. Each keeps its tokenizer loaded until its memory is needed."""

import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from explorer.core.errors import ExplorerError
from explorer.runtime import policy, progress
from explorer.worker.process import Worker

# The tokenizer that a worker holds, its lane, and its number if the lane has several.
Key = tuple[Hashable, ...]


class Pool:
    def __init__(self) -> None:
        # The least recently used first.
        self._workers: OrderedDict[Key, Worker] = OrderedDict()
        self._busy: set[Key] = set()
        self._changed = threading.Condition()
        self._measured = 0.0

    @contextmanager
    def worker(
        self, key: Key, patience: float, users_code: bool = False, parallel: bool = False
    ) -> Iterator[Worker]:
        """This key's worker, once it is free. With `parallel`, another if that one is busy."""
        progress.checkpoint()  # Cancelled work starts no worker.
        give_up = time.monotonic() + patience
        with self._changed:
            if parallel and key in self._busy:
                key = next((*key, n) for n in itertools.count() if (*key, n) not in self._busy)
            while key in self._busy or len(self._busy) >= policy.current().workers:
                self._changed.wait(progress.POLL_SECONDS)
                progress.checkpoint()
                if time.monotonic() > give_up:
                    raise ExplorerError(
                        "The server is busy with other work. Try again in a moment."
                    )
            self._busy.add(key)
            worker = self._workers.get(key)
        try:
            if worker is None or not worker.alive:
                worker = Worker(users_code)
            with self._changed:
                self._workers[key] = worker
                self._workers.move_to_end(key)
            yield worker
        finally:
            self._make_room()
            with self._changed:
                self._busy.discard(key)
                self._changed.notify_all()

    def is_idle(self, key: Key) -> bool:
        worker = self._workers.get(key)
        return worker is not None and key not in self._busy and worker.alive

    def _make_room(self) -> None:
        """Stops the least recently used workers, mostly by memory: thirty small ones all stay."""
        limits, surplus = policy.current(), []
        with self._changed:
            if len(self._workers) <= limits.workers and time.monotonic() < self._measured + 1:
                return
            self._measured, memory = time.monotonic(), 0
            for count, (key, worker) in enumerate(list(reversed(self._workers.items())), 1):
                memory += worker.memory()
                over = count > limits.workers or memory > limits.all_workers_bytes
                if over and key not in self._busy:
                    surplus.append(self._workers.pop(key))
        for worker in surplus:
            worker.stop()

    def stop(self, owner: Hashable) -> None:
        with self._changed:
            workers = [self._workers.pop(key) for key in list(self._workers) if key[0] == owner]
        for worker in workers:
            worker.stop()
