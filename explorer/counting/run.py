"""The earlier entry points, until their last callers use count.py and guarded.py."""

from typing import Any

from explorer.counting import count as counting
from explorer.counting import runner
from explorer.counting.reading import Reader


def count(found: Any, tokenizers: Any, reader: Reader, *options: Any) -> Any:
    names = ("spent", "fast", "jobs", "scheduler", "progress")
    field = None if reader._fields == ["text"] else reader._fields
    return counting.count(
        found,
        tokenizers,
        encoding=reader.encoding,
        field=field,
        **dict(zip(names, options, strict=True)),
    )


threads = runner.cores
