"""Which files hold the records of a folder that the `datasets` library's `save_to_disk` wrote.

Saving again into a folder leaves the old shards and splits there. Only its JSON says which count.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO, Any

from explorer.runtime.policy import MB

SHARD = re.compile(r"(^|/)data-\d+-of-\d+\.arrow$")
OWN_FILE = re.compile(r"(state|dataset_info|dataset_dict)\.json|(data-\d+-of|cache)-\w+\.arrow")


def as_loaded(names: list[str], opened: Callable[[str], IO[bytes]]) -> list[str]:
    """The names, with each saved folder's files replaced by the shards that `load_from_disk` reads.

    A shard that is listed but absent is named too, so that reading it says what is missing.
    """

    def stated(path: PurePosixPath, read: Callable[[Any], list[str]]) -> list[str]:
        # If the JSON is absent or damaged, every shard is taken.
        with suppress(Exception), opened(str(path)) as file:
            return read(json.loads(file.read(MB)))
        return []

    shards = defaultdict(list)
    for path in map(PurePosixPath, filter(SHARD.search, names)):
        shards[path.parent].append(path.name)
    if not shards:
        return names
    folders = {*shards, *(folder.parent for folder in shards)}
    paths = [
        path
        for path in map(PurePosixPath, names)
        if not (path.parent in folders and OWN_FILE.fullmatch(path.name))
    ]
    for folder, found in shards.items():
        splits = stated(folder.parent / "dataset_dict.json", lambda saved: list(saved["splits"]))
        if not splits or folder.name in ("", *splits):
            paths += [folder / name for name in stated(folder / "state.json", _listed) or found]
    return list(map(str, paths))


def _listed(state: Any) -> list[str]:
    return [PurePosixPath(file["filename"]).name for file in state["_data_files"]]
