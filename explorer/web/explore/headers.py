"""The data for each column's header, which headers.js draws."""

from collections.abc import Sequence
from typing import Any

from explorer.core.errors import ServerUnavailable
from explorer.core.sequences import first_difference
from explorer.core.tokens import Kind, Tokenization
from explorer.engines.remote.address import ServerAddress
from explorer.loading import auto_tokenizer, catalogue
from explorer.loading.build import NeedsPattern, describe_assumed
from explorer.loading.spec import TRANSFORMERS, Spec
from explorer.model.files import why_no_model
from explorer.prompts.prompt import Prompt, Unsupported
from explorer.tools.diff import find_divergence
from explorer.web.explore.columns import ColumnResult
from explorer.worker.description import Description


def header(column: ColumnResult) -> dict[str, Any]:
    spec, description, prompt = column.spec, column.description, column.prompt
    head: dict[str, Any] = {"name": column.name, "state": "pending", "notes": [], "warnings": []}
    # In Two texts a column is named after its text, so it has no actions on the tokenizer.
    if spec and not column.revision.sole_tokenizer:
        head |= _actions(column.name, spec, description)
        if spec.source == "catalogue":
            head["models"] = catalogue.listings()[spec.location].models
    if spec and spec.is_remote:
        head["sent_to"] = ServerAddress.parse(spec.location).url
        head["models"] = [description.facts.library] if description else []
        head["retry"] = isinstance(column.error, ServerUnavailable)
    if isinstance(column.error, Unsupported):
        return head | {"state": "done", "notes": [str(column.error)]}
    if isinstance(column.error, NeedsPattern):
        head["assumed"] = "no pattern"
    if column.error:
        state = "error" if description else "unloaded"
        suggestions = [] if description else catalogue.nearest(column.name)
        return head | {"state": state, "message": str(column.error), "suggestions": suggestions}
    if not description:
        return head | {"state": "loading", "message": column.job.status if column.job else ""}
    head["assumed"] = describe_assumed(description.facts)
    head["model"] = why_no_model(description.facts) is None
    if prompt is None:
        return head
    settings, notes = column.document.settings, [*prompt.notes, *description.facts.notes]
    if settings.bos_eos and not description.adds_bos_eos and settings.mode != "ids":
        notes.append("This tokenizer has no BOS or EOS to add.")
    if settings.mode == "text":
        head["size"] = column.revision.characters_and_words(column.document.source)
    head |= {"state": "done", "notes": list(dict.fromkeys(notes)), **_faults(prompt)}
    return head | _totals(prompt.tokens)


def _faults(prompt: Prompt) -> dict[str, Any]:
    """A prompt's warnings, the findings behind them, and what was not checked."""
    keys = ("code", "severity", "message", "fix")
    faults = [found for found in prompt.findings if found.severity != "info"]
    findings = [{key: getattr(found, key) for key in keys} for found in faults]
    return {"warnings": list(prompt.warnings), "findings": findings, "unchecked": prompt.unchecked}


def _totals(tokens: Tokenization) -> dict[str, Any]:
    unusual = {kind.value: count for kind, count in tokens.kind_counts.items() if kind != Kind.TEXT}
    unusual |= {"inserted": len(tokens.inserted), "dropped": tokens.dropped_bytes}
    return {
        "count": len(tokens),
        "bytes": len(tokens.source),
        "lossy": tokens.lossy,
        "unusual": {look: count for look, count in unusual.items() if count},
    }


def _actions(name: str, spec: Spec, description: Description | None) -> dict[str, Any]:
    if description is None:
        return {"reloadable": True}
    is_loadable = auto_tokenizer.is_on_offer(spec, description.facts)
    return {
        "reloadable": (spec.base or spec).source in ("code", "path"),
        "savable": description.facts.is_savable,
        "transformers": TRANSFORMERS + name if is_loadable else None,
    }


def divergence_of(columns: Sequence[ColumnResult]) -> dict[str, Any]:
    """For Two texts: a summary of how they diverge, and the first token that differs, if any."""
    found = find_divergence(*(column.prompt.tokens for column in columns if column.prompt))
    described = {"summary": found.summary, "cause": found.cause}
    for column, place in zip(columns, (found.a, found.b), strict=False):
        if place and place.id is not None:
            return described | {"name": column.name, "index": found.shared}
    return described


def id_differences(columns: Sequence[ColumnResult]) -> dict[str, dict[str, Any]]:
    """Where each column's ids first differ from an earlier column with the same vocabulary."""
    firsts: dict[str, tuple[str, Tokenization]] = {}
    found = {}
    for column in columns:
        tokens = column.tokens
        if tokens is None or not (column.description and column.description.family):
            continue
        name, first = firsts.setdefault(column.description.family, (column.name, tokens))
        if name != column.name:
            index = first_difference(first.ids, tokens.ids)
            place: dict[str, Any] = {"other": name, "index": index}
            if index is not None:
                place["index"] = index = min(index, len(tokens) - 1)
                start = tokens.starts[index] if index >= 0 else 0
                place["line"] = tokens.source.count(b"\n", 0, start) + 1
            found[column.name] = place
    return found
