"""The totals of an audit, as plain data and as sentences."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.counting.audit.auditor import PROBLEMS
from explorer.wording import plural

if TYPE_CHECKING:
    import pandas as pd

Summary = dict[str, Any]
EXAMPLES = 5


def summarize(
    frame: pd.DataFrame, max_length: int | None, trained_cut: int, details: Mapping[str, str]
) -> Summary:
    tokens, trained = frame["tokens"].to_numpy(), int(frame["trained"].sum())
    lengths = np.sort(tokens[tokens > 0])  # A record on which the template fails has none.
    records_cut = int((lengths > max_length).sum()) if max_length else 0

    def percentile(percent: int) -> int:
        return int(lengths[math.ceil(len(lengths) * percent / 100) - 1]) if len(lengths) else 0

    problems, with_errors = _problems(frame, details)
    return {
        "records": len(frame),
        "tokens": int(lengths.sum()),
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
        "records_with_errors": with_errors,
        "problems": problems,
    }


def _problems(frame: pd.DataFrame, details: Mapping[str, str]) -> tuple[list[Summary], int]:
    """Each kind of problem, errors and then the commonest first; and the records with an error."""
    counts: Counter[str] = Counter()
    examples: dict[str, list[int]] = {}
    with_errors = 0
    for place, codes in enumerate(frame["problems"].tolist()):
        for code in codes:
            counts[code] += 1
            if counts[code] <= EXAMPLES:
                examples.setdefault(code, []).append(place)
        with_errors += bool(codes) and any(map(is_error, codes))
    problems = [
        {
            "code": code,
            "severity": PROBLEMS[code].severity,
            "records": counts[code],
            "meaning": f"{PROBLEMS[code].meaning} {details.get(code, '')}".strip(),
            "fix": PROBLEMS[code].fix,
            "examples": frame.iloc[examples[code]][["file", "row"]].to_dict("records"),
        }
        for code in sorted(counts, key=lambda code: (not is_error(code), -counts[code]))
    ]
    return problems, with_errors


def is_error(code: str) -> bool:
    return PROBLEMS[code].severity == "error"


def verdict(summary: Summary) -> str:
    records, bad = plural(summary["records"], "record"), summary["records_with_errors"]
    if not summary["records"]:
        return "No record could be read."
    if bad:
        found = f"{bad:,} of {records} {'has' if bad == 1 else 'have'} an error."
    elif summary["problems"]:
        found = f"No error in {records}, but {plural(len(summary['problems']), 'kind')} of warning."
    else:
        found = f"No problem in {records}."
    if unknown := summary["records_without_mask"]:
        found += f" The replies of {plural(unknown, 'record')} could not be found, nor checked."
    if summary["bad_rows"]:
        found += f" {plural(summary['bad_rows'], 'row')} could not be read."
    if summary["damaged_files"]:
        found += f" {plural(len(summary['damaged_files']), 'file')} could not be read to the end."
    return found


def sentences(summary: Summary) -> list[str]:
    if not summary["tokens"]:
        return []
    trained = _percent(summary["trained"] / summary["tokens"])
    lines = [f"{summary['trained']:,} of {summary['tokens']:,} tokens are trained ({trained})."]
    if summary["records_without_mask"]:
        lines.append("That leaves out the replies that could not be found.")
    if summary["max_length"] and summary["records_cut"]:
        lines.append(
            f"A limit of {summary['max_length']:,} cuts {plural(summary['records_cut'], 'record')} "
            f"({_percent(summary['records_cut_share'])}) and "
            f"{plural(summary['trained_cut'], 'trained token')} "
            f"({_percent(summary['trained_cut_share'])})."
        )
    elif summary["max_length"]:
        lines.append(f"A limit of {summary['max_length']:,} cuts no record.")
    lines.append(
        f"A limit of {summary['limit_for_99_percent']:,} would keep 99% of the records whole. "
        f"The median is {summary['median']:,} tokens, and the longest {summary['longest']:,}."
    )
    return lines


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")
