"""The page's call that exports its tokens as a figure, HTML, CSV, JSON or a list of ids."""

import json
from typing import Any, Literal

import pandas as pd

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization
from explorer.drawing.view import View
from explorer.runtime import policy
from explorer.tools.count.summary import as_csv
from explorer.tools.diff import CutDifferences
from explorer.web.backend.visitors import Name, Visitor
from explorer.web.explore.columns import AtRevision, ColumnResult, settled
from explorer.web.explore.places import straddling_indexes


class Export(AtRevision):
    format: Literal["svg", "html", "csv", "json", "ids"]
    whitespace: bool = True
    ids: bool = False
    differences: bool = False
    # The language whose syntax is marked.
    lexer: Name = ""


def export(visitor: Visitor, request: Export) -> dict[str, str]:
    """The file's text, and a warning that names any column with no tokens."""
    columns = settled(visitor, request, request.tokenizers)
    results = {column.name: column.prompt.tokens for column in columns if column.prompt}
    if not results:
        raise ExplorerError("There are no tokens to export. Choose a tokenizer that works.")
    if request.format == "ids":
        return {"text": "\n".join(str(result.ids.tolist()) for result in results.values())}
    limit = policy.current().export_tokens * (20 if request.format in ("csv", "json") else 1)
    if sum(map(len, results.values())) > limit:
        raise ExplorerError(f"This export holds at most {limit:,} tokens. Use a part of the text.")
    failures = [f"{c.name} has no tokens in this file. {c.error}" for c in columns if c.error]
    if request.format == "json":
        text = json.dumps(list(map(_record, columns)))
    elif request.format == "csv":
        frames = {name: _with_bytes(result) for name, result in results.items()}
        text = as_csv(pd.concat(frames, names=["tokenizer", "index"]).reset_index())
    else:
        faded = request.differences and len({r.source for r in results.values()}) == 1
        alike = CutDifferences(list(results.values())).alike if faded and len(results) > 1 else None
        marks = straddling_indexes(visitor, request, request.lexer) if request.lexer else {}
        key = (
            f"Outlined tokens hold parts of two {request.lexer} lexemes, such as a name and a dot."
        )
        notes = [key, *failures] if marks else failures
        view = View(results, notes, request.whitespace, request.ids, alike, marks)
        text = view.file(request.format)
    return {"text": text, "warning": " ".join(failures)}


def _record(column: ColumnResult) -> dict[str, Any]:
    outcome = column.prompt.tokens.record() if column.prompt else {"error": str(column.error)}
    return {"tokenizer": column.name, **outcome}


def _with_bytes(result: Tokenization) -> pd.DataFrame:
    """The tokens with their bytes in hex, since a CSV escapes a piece such as `=`."""
    spans = zip(result.starts.tolist(), result.ends.tolist(), strict=True)
    return result.to_frame().assign(bytes_hex=[result.source[a:b].hex() for a, b in spans])


CALLS = [export]
