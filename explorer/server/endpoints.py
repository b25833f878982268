"""What the HTTP API's four endpoints answer, as JSON. See docs/python.md."""

import json
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

from explorer import policy, worker
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.counting import guarded, summary
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.server import answers
from explorer.server.visitors import description_of
from explorer.tokens import without_surrogates

# Above this many bytes, making the answer would hold the server's GIL for too long.
BRIEF = 20_000


def _size_of(*texts: str) -> int:
    size = sum(len(without_surrogates(text)[1]) for text in texts)
    policy.require_size("The text", size, policy.current().text_bytes, "Send it in parts.")
    return size


def answer(function: Callable[..., bytes], spec: Spec, text: str | None, *args: Any) -> bytes:
    """One of the functions in `answers`."""
    size = _size_of(text or "")
    lane = worker.BACKGROUND if size > BRIEF else ""
    deadline = 4 * policy.current().deadline(size)
    return worker.run(function, spec, text, *args, deadline=deadline, lane=lane)


def count(texts: dict[str, str], names: list[str], spec_of: Callable[[str], Spec]) -> bytes:
    limits = policy.current()
    if not 0 < len(names) <= limits.columns or len(texts) > limits.upload_files:
        most = f"1 to {limits.columns} tokenizers and at most {limits.upload_files:,} texts"
        raise ExplorerError(f"That is too few or too many. Give {most}.")
    _size_of(*texts.values())
    contents = {name: without_surrogates(text)[1] for name, text in texts.items()}
    found = [File(name, len(data), partial(BytesIO, data)) for name, data in contents.items()]
    specs = {name: spec_of(name) for name in names}
    chosen = {name: (spec, description_of(spec).facts.library) for name, spec in specs.items()}
    frame = guarded.count(found, chosen, Reader(records=False))
    rows = json.loads(summary.as_json(frame))
    return answers.as_json({"rows": rows, "skipped": frame.attrs["skipped"]})
