"""The totals and the verdict of an audit, as plain data and as sentences."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from explorer.checks.record.run import RECORD_CHECKS
from explorer.core.findings import Finding, Report
from explorer.core.invisible import on_one_line
from explorer.core.tokens import Ints
from explorer.core.wording import listed, plural
from explorer.tools.audit.codes import UNREADABLE_FILES, UNUSABLE_ROWS

Summary = dict[str, Any]
# What is taken as trained in a raw record, by how its mask was made.
TRAINED = {
    "template": "what is inside the template's generation tags is trained",
    "inferred": "only the replies are trained",
    "text": "all of a text is trained, with the model's end marker and no template",
    "completion": "what follows a prompt is trained, with EOS and no template",
    "words": "the first token of each word is trained",
}
PREPARED = {
    "ids": "Ids and labels are audited as they stand, taken to be those of this model.",
    "encoder ids": "Ids are audited as they stand. The model is taken to be like BERT or T5, "
    "so the labels are not compared with them.",
    "unlabelled ids": "Ids with no labels are audited as they stand, and taken as all trained.",
}


def lengths_of(frame: pd.DataFrame) -> Ints:
    """The length that a limit applies to in each record: for a pair, its longer side's."""
    if "chosen" not in frame:
        return frame["tokens"].to_numpy()
    return frame[["chosen", "rejected"]].max(axis=1).fillna(frame["tokens"]).to_numpy(int)


def totals(frame: pd.DataFrame, max_length: int | None, trained_cut: int) -> Summary:
    lengths, trained = np.sort(lengths_of(frame)), int(frame["trained"].sum())
    lengths = lengths[lengths > 0]  # A record on which the template fails has none.
    records_cut = int((lengths > max_length).sum()) if max_length else 0

    def percentile(percent: int) -> int:
        return int(lengths[math.ceil(len(lengths) * percent / 100) - 1]) if len(lengths) else 0

    sides = [side for side in ("chosen", "rejected") if side in frame]
    return {
        "records": len(frame),
        "tokens": int(frame["tokens"].sum()),
        "trained": trained,
        "records_without_mask": int(frame["trained"].isna().sum()),
        "median": percentile(50),
        "limit_for_99_percent": percentile(99),
        "longest": percentile(100),
        "max_length": max_length,
        "records_cut": records_cut,
        "records_cut_share": records_cut / (len(frame) or 1),
        "trained_cut": trained_cut,
        "trained_cut_share": trained_cut / (trained or 1),
        **{f"{side}_tokens": int(frame[side].sum()) for side in sides},
    }


def assumptions(
    bases: Collection[str], is_template_given: bool, max_length: int | None
) -> list[str]:
    """The sentences on how the records were read. `bases` say how their masks were made."""
    sentences = [PREPARED[basis] for basis in bases if basis in PREPARED]
    if guesses := [TRAINED[basis] for basis in bases if basis in TRAINED]:
        if "template" in bases or "inferred" in bases:
            whose = "the template that was given" if is_template_given else "the model's template"
            guesses.append(f"chats use {whose}")
        guesses.append(f"the limit is {max_length:,}" if max_length else "there is no limit")
        sentences.append(f"Assumed: {'; '.join(guesses)}.")
        sentences.append("Audit the trainer's prepared set to remove the guess.")
    return sentences


def status(summary: Summary) -> int:
    """The exit status. A file that cannot be read to its end gives 2 whatever else was found."""
    report = Report()
    report.extend(Finding(p["code"], p["severity"], "", "", "") for p in summary["problems"])
    report.broken = summary["broken"]
    if not summary["records"] or UNREADABLE_FILES in report.broken.keys() - summary["ignore"]:
        return 2
    return report.status(summary["strict"], summary["ignore"])


def verdict(summary: Summary) -> str:
    """The closing sentence, which says why the status is what it is."""
    records, bad = plural(summary["records"], "record"), summary["records_with_errors"]
    found = {problem["code"] for problem in summary["problems"]}
    broken = [code for code in summary["broken"] if code not in summary["ignore"]]
    gaps = [
        f"{plural(count, noun)} could not be {verb}"
        for code, count, noun, verb in (
            (UNUSABLE_ROWS, summary["bad_rows"], "row", "audited"),
            (UNREADABLE_FILES, len(summary["damaged_files"]), "file", "read whole"),
        )
        if code in broken
    ]
    if checks := [code for code in broken if code in RECORD_CHECKS]:
        gaps.append(f"{plural(len(checks), 'check')} could not run ({listed(checks, 8)})")
    ignored = sorted({*found, *summary["broken"]}.intersection(summary["ignore"]))
    if not summary["records"]:
        sentence = "No record could be read."
    elif bad:
        sentence = f"{bad:,} of {records} {'has' if bad == 1 else 'have'} an error."
    elif warnings := found.difference(summary["ignore"]):
        refused = ", which a strict audit does not allow" if summary["strict"] else ""
        sentence = (
            f"No error in {records}, but {plural(len(warnings), 'kind')} of warning{refused}."
        )
    else:
        sentence = f"Audited {records}." if gaps or ignored else f"No problem in {records}."
    if gaps:
        sentence += f" Incomplete: {', and '.join(gaps)}."
    return f"{sentence} Ignored: {', '.join(ignored)}." if ignored else sentence


def sentences(summary: Summary) -> list[str]:
    """The totals and the lengths."""
    if not summary["tokens"]:
        return []
    trained = _percent(summary["trained"] / summary["tokens"])
    lines = [f"{summary['trained']:,} of {summary['tokens']:,} tokens are trained ({trained})."]
    if unknown := summary["records_without_mask"]:
        lines.append(f"That counts none in {plural(unknown, 'record')} with no loss mask.")
    if "chosen_tokens" in summary:
        lines.append(
            f"The chosen sides have {summary['chosen_tokens']:,} tokens, and the rejected "
            f"{summary['rejected_tokens']:,}. A pair's length is that of its longer side."
        )
    if summary["max_length"] and summary["records_cut"]:
        lines.append(
            f"A limit of {summary['max_length']:,} cuts {plural(summary['records_cut'], 'record')} "
            f"({_percent(summary['records_cut_share'])}) and "
            f"{plural(summary['trained_cut'], 'trained token')} "
            f"({_percent(summary['trained_cut_share'])})."
        )
    elif summary["max_length"]:
        lines.append(f"A limit of {summary['max_length']:,} cuts no record.")
    # Records that are truncated already no longer show how long they were.
    if summary["max_length"] or all(one["code"] != "end-cut-off" for one in summary["problems"]):
        enough = summary["limit_for_99_percent"]
        lines.append(f"A limit of {enough:,} would keep 99% of the records whole.")
    median, longest = summary["median"], summary["longest"]
    return [*lines, f"The median is {median:,} tokens, and the longest {longest:,}."]


def report(summary: Summary) -> list[str]:
    """The whole report as lines of text: the findings first, and the verdict last."""
    lines = []
    for problem in summary["problems"]:
        if problem["ignored"]:
            continue
        places = [spelled(place) for place in problem["examples"]]
        more = " and more" if problem["records"] > len(places) else ""
        where = (
            "records listed with a worse problem"
            if problem["secondary"]
            else ", ".join(places) + more
        )
        lines += [
            f"{problem['severity']} {problem['code']}, in {plural(problem['records'], 'record')}",
            f"  {problem['meaning']}",
            f"  At: {where}",
        ]
        if problem["message"] != problem["meaning"]:
            lines.append(f"  In the first: {problem['message']}")
        lines += [f"  Fix: {problem['fix']}", ""]
    for code, why in summary["broken"].items():
        if code not in summary["ignore"]:
            lines += [f"not checked: {code}", f"  {why}", ""]
    totals = filter(None, [*sentences(summary), summary["assumed"], verdict(summary)])
    return list(map(on_one_line, [*lines, *totals]))


def spelled(place: Mapping[str, Any]) -> str:
    """A record's place, as in "a.jsonl:7", or "a.jsonl:7#2" for a row's second sequence."""
    sequence = f"#{place['sequence']}" if "sequence" in place else ""
    return f"{place['file']}:{place['row']}{sequence}"


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")
