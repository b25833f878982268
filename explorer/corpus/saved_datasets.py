"""Lists the files that hold the records of a data set saved by `datasets`' `save_to_disk`.

Saving again into a folder leaves the old shards and splits there. Only its JSON says which count.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from posixpath import basename, dirname, join
from typing import IO, Any

from explorer.runtime.policy import MB

SHARD = re.compile(r"(^|/)data-\d+-of-\d+\.arrow$")
OWN_FILE = re.compile(r"(state|dataset_info|dataset_dict)\.json|(data-\d+-of|cache)-\w+\.arrow")


def as_loaded(names: list[str], opened: Callable[[str], IO[bytes]]) -> list[str]:
    """The names, with each saved folder's files replaced by the shards that `load_from_disk` reads.

    A shard that is listed but absent is named too, so that reading it says what is missing.
    """

    def stated(path: str, read: Callable[[Any], list[str]]) -> list[str]:
        # If the JSON is absent or damaged, every shard is taken.
        with suppress(Exception), opened(path) as file:
            return read(json.loads(file.read(MB)))
        return []

    shards = defaultdict(list)
    for name in filter(SHARD.search, names):
        shards[dirname(name)].append(basename(name))
    folders = {*shards, *map(dirname, shards)}
    kept = [n for n in names if not (OWN_FILE.fullmatch(basename(n)) and dirname(n) in folders)]
    for folder, found in shards.items():
        splits = stated(join(dirname(folder), "dataset_dict.json"), lambda s: list(s["splits"]))
        if not splits or basename(folder) in ("", *splits):
            listed = stated(join(folder, "state.json"), _listed)
            kept += [join(folder, name) for name in listed or found]
    return kept


def _listed(state: Any) -> list[str]:
    return [basename(file["filename"]) for file in state["_data_files"]]
