"""What the page asks about a settled text: one token, the next of a kind, findings, exports."""

import json
import unicodedata
from typing import Any, Literal

import numpy as np
import pandas as pd

from explorer import policy, worker
from explorer.analysis.diff import Comparison
from explorer.analysis.explain import story
from explorer.analysis.text_checks import text_findings
from explorer.counting.summary import as_csv
from explorer.drawing import markup
from explorer.errors import ExplorerError
from explorer.tokens import KINDS, Kind, Tokenization, character_start, readable
from explorer.ui.explore.columns import columns_of
from explorer.ui.explore.edition import Edition
from explorer.ui.explore.merge_tree import merge_tree
from explorer.ui.explore.view import AtRevision, edition_at
from explorer.ui.fragments import render
from explorer.ui.visitors import Name, Visitor

MOST_BYTES_SHOWN = 64
# These need no underline, as their tokens stand out already.
HAVE_A_LOOK = ("dropped-text", "unknown-token")


class Inspect(AtRevision):
    """The token at `index`, or else at byte `offset`."""

    name: Name
    index: int | None = None
    offset: int = 0


class Seek(AtRevision):
    name: Name
    look: Kind | Literal["inserted", "dropped", "difference"]
    # The token index to start from, or the byte offset for a gap or a difference.
    after: int
    backward: bool = False


class Export(AtRevision):
    format: Literal["html", "csv", "json", "ids"]
    classes: str = ""


def _settled(
    visitor: Visitor, request: AtRevision, names: list[str]
) -> tuple[Edition, dict[str, Tokenization]]:
    edition = edition_at(visitor, request.revision)
    while True:
        columns = columns_of(visitor, edition, names, 1, settle=True)
        if all(c.error or (c.spec in edition.sheets and c.task and c.task.done) for c in columns):
            results = ((c.name, edition.result(c.spec)) for c in columns if c.spec)
            return edition, {name: result for name, result in results if result is not None}
        edition_at(visitor, request.revision)


def inspect(visitor: Visitor, request: Inspect) -> dict[str, Any]:
    edition, results = _settled(visitor, request, [request.name])
    result = results.get(request.name)
    if not result:
        raise ExplorerError(f"{request.name} has no tokens here.")
    index = request.index
    if index is None:
        index = int(result.ends.searchsorted(request.offset, "right"))
    index = min(max(index, 0), len(result) - 1)
    id_, start, end = (int(column[index]) for column in (result.ids, result.starts, result.ends))
    kind, inserted = KINDS[result.kind_codes[index]], index in result.inserted

    told, untold, settings = None, None, edition.settings
    if settings.mode == "ids":
        untold = "This id was pasted, so no text led to it."
    elif inserted and kind == Kind.SPECIAL:
        untold = "It was added around the text, by the post-processor or as the named BOS or EOS."
    else:
        specials = settings.specials if settings.mode == "text" else "parse"
        low = character_start(result.source, start - 2000)
        near, span = result.source[low : end + 2000], (start - low, end - low)
        try:
            told = worker.run(story, visitor.spec(request.name), near, span, id_, specials)
        except ExplorerError as error:
            untold = str(error)

    data, whole = result.source[start:end][:MOST_BYTES_SHOWN], _whole_characters(result, start, end)
    html = render(
        "inspector",
        name=request.name,
        index=index,
        count=len(result),
        id=id_,
        piece=result.piece_of(id_),
        text=readable(data),
        size=end - start,
        hex=data.hex(" ").upper(),
        points=[(f"U+{ord(c):04X}", unicodedata.name(c, "").lower()) for c in whole],
        kind=kind,
        inserted=inserted,
        remark=result.remarks.get(index),
        story=told,
        tree=told and merge_tree(told.word),
        untold=untold,
    )
    return {"index": index, "start": start, "end": end, "html": html}


def _whole_characters(result: Tokenization, start: int, end: int) -> str:
    source, end = result.source, min(end, start + MOST_BYTES_SHOWN)
    while start < end < len(source) and source[end] & 0xC0 == 0x80:
        end += 1
    return source[character_start(source, start) : end].decode(errors="ignore")


def seek(visitor: Visitor, request: Seek) -> dict[str, int]:
    """The next such place, going round at the end: a token's index, or a range of bytes."""
    names = request.tokenizers if request.look == "difference" else [request.name]
    edition, results = _settled(visitor, request, names)
    if not results or (request.look == "difference" and edition.settings.mode != "text"):
        return {}
    result, ends = next(iter(results.values())), None
    if request.look == "difference":
        comparison = edition.comparison(list(results.values()))
        places, ends = comparison.starts, comparison.ends
    elif request.look == "dropped":
        places, ends = result.gap_spans()
    else:
        places = result.of_kind(request.look) if isinstance(request.look, Kind) else result.inserted
    if not len(places):
        return {}
    before = np.searchsorted(places, request.after, "left" if request.backward else "right")
    at = int(before - request.backward) % len(places)
    if ends is None:
        return {"index": int(places[at])}
    return {"start": int(places[at]), "end": int(ends[at]), "number": at + 1}


def findings(visitor: Visitor, request: AtRevision) -> dict[str, Any]:
    """Findings about the text. One that several columns share is listed once."""
    edition = edition_at(visitor, request.revision)
    grouped: dict[tuple[object, ...], Any] = {}
    marks: dict[str, list[tuple[int, int, str]]] = {}
    for name in request.tokenizers if edition.settings.mode == "text" else ():
        try:
            spec = visitor.spec(name)
            if edition.outdated or (result := edition.result(spec)) is None:
                continue
            deadline = policy.current().deadline(len(result.source))
            found = worker.run(text_findings, spec, result, deadline=deadline)
        except ExplorerError:
            continue  # Its column says what is wrong.
        for finding in found:
            if finding.code not in HAVE_A_LOOK:
                marks.setdefault(name, []).extend((*s, finding.message) for s in finding.spans)
            line = edition.source.count(b"\n", 0, finding.spans[0][0]) + 1
            key = (finding.message, finding.fix, finding.versus)
            grouped.setdefault(key, (finding, line, []))[2].append(name)
    return {"html": render("text_findings", findings=list(grouped.values())), "marks": marks}


def export(visitor: Visitor, request: Export) -> dict[str, str]:
    _, results = _settled(visitor, request, request.tokenizers)
    if not results:
        raise ExplorerError("There are no tokens to export. Choose a tokenizer that works.")
    if request.format == "ids":
        return {"text": "\n".join(str(result.ids.tolist()) for result in results.values())}
    most = policy.current().export_tokens * (1 if request.format == "html" else 20)
    if sum(map(len, results.values())) > most:
        raise ExplorerError(f"This export holds at most {most:,} tokens. Use a part of the text.")
    if request.format == "json":
        records = [{"tokenizer": name, **result.record()} for name, result in results.items()]
        return {"text": json.dumps(records)}
    if request.format == "csv":
        frames = {name: result.to_frame() for name, result in results.items()}
        return {"text": as_csv(pd.concat(frames, names=["tokenizer", "index"]).reset_index())}
    faded = "differences" in request.classes and len({r.source for r in results.values()}) == 1
    alike = Comparison(list(results.values())).alike if faded and len(results) > 1 else None
    grid = markup.grid_html(results, 2 * most, alike)
    return {"text": render("export", grid=grid, css=markup.stylesheet(), classes=request.classes)}
