"""The answers of the HTTP API's four endpoints, as JSON. See docs/python.md."""

import json
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

from explorer import worker
from explorer.checks import all_checks
from explorer.core.errors import ExplorerError
from explorer.core.tokens import without_surrogates
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.loading.spec import Spec
from explorer.prompts.id_parser import parse_ids
from explorer.runtime import policy
from explorer.tools.count import summary
from explorer.tools.count.count import count_specs
from explorer.tools.decode import decode_rows
from explorer.web.backend.visitors import description_of
from explorer.worker import Task

# Above this many bytes, making the answer would hold the server's GIL for too long.
LARGE_BYTES = 20_000


def answer(function: Callable[..., bytes], spec: Spec, text: str | None, *args: Any) -> bytes:
    """Runs `tokenize`, `decode` or `check` where the tokenizer lives."""
    size = _checked_size(text or "")
    task = Task.API_LARGE if size > LARGE_BYTES else Task.API
    return worker.run(task, function, spec, text, *args, size=size)


def tokenize(
    tokenizer: Tokenizer, text: str, specials: SpecialsMode, bos_eos: bool, ids_only: bool
) -> bytes:
    tokens = tokenizer.tokenize(text, specials, bos_eos)
    record = {"count": len(tokens), "ids": tokens.ids.tolist()} if ids_only else tokens.record()
    return _as_json({"tokenizer": tokenizer.name, **record})


def decode(tokenizer: Tokenizer, ids: str, skip_special: bool) -> bytes:
    rows, absent = decode_rows(tokenizer, parse_ids(ids), skip_special)
    if absent:
        raise ExplorerError(f"{tokenizer.name} has no token with id {absent[0]}. Check the ids.")
    return _as_json("\n".join(rows))


def check(tokenizer: Tokenizer, text: str | None, bos_eos: bool) -> bytes:
    report = all_checks.check(tokenizer, text, bos_eos)
    return _as_json({"tokenizer": tokenizer.name, **report.as_dict()})


def count(texts: dict[str, str], names: list[str], spec_of: Callable[[str], Spec]) -> bytes:
    limits = policy.current()
    if not 0 < len(names) <= limits.columns or len(texts) > limits.upload_files:
        most = f"1 to {limits.columns} tokenizers and at most {limits.upload_files:,} texts"
        raise ExplorerError(f"That is too few or too many. Give {most}.")
    _checked_size(*texts.values())
    contents = {name: without_surrogates(text)[1] for name, text in texts.items()}
    found = [File(name, len(data), partial(BytesIO, data)) for name, data in contents.items()]
    specs = {name: spec_of(name) for name in names}
    for spec in specs.values():
        description_of(spec)  # A tokenizer that does not load is the call's error.
    frame = count_specs(found, specs, Reader(records=False))
    rows = json.loads(summary.as_json(frame))
    return _as_json({"rows": rows, "skipped": frame.attrs["skipped"]})


def _checked_size(*texts: str) -> int:
    size = sum(len(without_surrogates(text)[1]) for text in texts)
    policy.require_size("The text", size, policy.current().text_bytes, "Send it in parts.")
    return size


def _as_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
