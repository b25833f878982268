"""The page's calls about the last count."""

from typing import Literal

import pandas as pd

from explorer import policy
from explorer.counting import summary
from explorer.counting.reading import Reader
from explorer.errors import ExplorerError
from explorer.server.visitors import Kept, Named, Selection, Visitor
from explorer.web.core.corpora import corpus

COUNTS = Kept[pd.DataFrame](lambda frame: 400 * len(frame))


class Download(Selection):
    what: Literal["counts.csv", "counts.json"]


def file(visitor: Visitor, request: Named) -> dict[str, str]:
    """A file of the last count. Its name is looked up in that list, and is never a path."""
    found = next((file for file in corpus(visitor, "files") if file.name == request.name), None)
    if found is None:
        raise ExplorerError("That file is no longer on the server. Drop the files again.")
    policy.require_size(found.name, found.size, policy.current().text_bytes, "Open a smaller file.")
    return {"text": "".join(Reader(records=False).texts([found], lambda reason: None))}


def counts(visitor: Visitor, request: Download) -> dict[str, str]:
    write = summary.as_csv if request.what == "counts.csv" else summary.as_json
    return {"text": write(COUNTS.require(visitor))}


CALLS = [file, counts]
