"""Each column's state, and its header."""

import json
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

from explorer.analysis.diff import first_difference
from explorer.analysis.profile import Profile
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.tokens import Kind, Tokenization
from explorer.ui.explore.edition import Edition
from explorer.ui.tasks import Task
from explorer.ui.visitors import Visitor


@dataclass
class Column:
    name: str
    spec: Spec | None = None
    profile: Profile | None = None
    error: str | None = None
    # What it is waiting for: its tokenizer, or its tokens.
    task: Task[Any] | None = None
    result: Tokenization | None = None


def columns_of(
    visitor: Visitor, edition: Edition, names: Sequence[str], patience: float, settle: bool = False
) -> list[Column]:
    """Starts what is needed and waits a little. A text that can be previewed waits for `settle`."""

    def look(name: str) -> Column:
        try:
            spec = visitor.spec(name)
        except ExplorerError as unknown:
            return Column(name, error=str(unknown))
        load = visitor.loading(spec)
        if (profile := load.value) is None:
            return Column(name, spec, error=load.error, task=load)
        if not settle and spec not in edition.sheets and edition.can_preview(spec, profile):
            return Column(name, spec, profile)
        with visitor.lock:
            task = edition.encoding(name, spec, profile)
        error = task.error if task is edition.sheets.get(spec) else None
        return Column(name, spec, profile, error, task, edition.result(spec))

    columns = list(map(look, names))
    unfinished = [c.task.future for c in columns if c.task and not c.task.done]
    if settle and unfinished:
        wait(unfinished, patience, "FIRST_COMPLETED")
    elif patience:
        # Only for a column that has nothing else to show, and has not been slow already.
        wait([c.task.future for c in columns if c.task and _is_worth_waiting(c, edition)], patience)
    return list(map(look, names)) if unfinished else columns


def _is_worth_waiting(column: Column, edition: Edition) -> bool:
    previews = column.spec and column.profile and edition.can_preview(column.spec, column.profile)
    return bool(column.task and column.task.age < 0.05 and not previews)


def header(column: Column, edition: Edition) -> dict[str, Any]:
    spec, profile, result = column.spec, column.profile, column.result
    head: dict[str, Any] = {"name": column.name, "state": "pending", "notes": [], "warnings": []}
    head["reloadable"] = bool(spec and (spec.source in ("code", "path") or not profile))
    if column.error:
        return head | {"state": "error" if profile else "unloaded", "message": column.error}
    if not (spec and profile):
        return head | {"state": "loading", "message": column.task.status if column.task else ""}
    head["assumed"] = ", ".join(f"{k} = {json.dumps(v)}" for k, v in profile.facts.assumed.items())
    sheet = edition.sheets[spec].value if spec in edition.sheets else None
    if sheet is None or sheet.result is not result:
        return head
    head |= {"state": "done", "notes": list(sheet.notes), "warnings": list(sheet.warnings)}
    if result is None:
        return head
    if edition.settings.bos_eos and not profile.adds_bos_eos and edition.settings.mode != "ids":
        head["notes"].append("It has no BOS or EOS to add.")
    unusual = {kind.value: count for kind, count in result.kind_counts.items() if kind != Kind.TEXT}
    unusual["inserted"] = len(result.inserted)
    unusual["dropped"] = result.dropped_bytes
    return head | {
        "count": len(result),
        "bytes": len(result.source),
        "lossy": result.lossy,
        "unusual": {look: count for look, count in unusual.items() if count},
    }


def id_differences(columns: Sequence[Column], edition: Edition) -> dict[str, dict[str, Any]]:
    """For a second version of an earlier column's vocabulary: where its ids first differ."""
    firsts: dict[str, tuple[str, Tokenization]] = {}
    found = {}
    for column in columns:
        if column.result is None or not (column.profile and column.profile.family):
            continue
        name, first = firsts.setdefault(column.profile.family, (column.name, column.result))
        if name != column.name:
            index = first_difference(first.ids, column.result.ids)
            place: dict[str, Any] = {"other": name, "index": index}
            if index is not None:
                place["index"] = index = min(index, len(column.result) - 1)
                start = column.result.starts[index] if index >= 0 else 0
                place["line"] = edition.source.count(b"\n", 0, start) + 1
            found[column.name] = place
    return found
