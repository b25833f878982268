"""Collects an audit's results, record by record, into a frame and its problems."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from explorer.checks.record.run import RECORD_CHECKS
from explorer.core.findings import Finding
from explorer.core.tokens import Ints
from explorer.core.wording import plural
from explorer.tools.audit import audit_summary
from explorer.tools.audit.auditor import Audited
from explorer.tools.audit.codes import ErrorCode, without_repeats

EXAMPLES = 5


class Place(NamedTuple):
    file: str
    row: int
    # From 1 in a batch or a packed row, and 0 in a row that is one record.
    sequence: int = 0

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() if self.sequence else {"file": self.file, "row": self.row}


@dataclass
class Problem:
    """The records that have one code at one severity."""

    first: tuple[Place, Finding]
    records: int = 0
    # The first records whose worst problem it is.
    examples: list[tuple[Place, Finding]] = field(default_factory=list)


class AuditFrame(pd.DataFrame):
    """An audit's rows, which show its report when printed. A slice of it is a plain frame."""

    def __repr__(self) -> str:
        if "summary" not in self.attrs:
            return super().__repr__()
        return "\n".join([super().__repr__(), "", *audit_summary.report(self.attrs["summary"])])

    def _repr_html_(self) -> str:
        lines = audit_summary.report(self.attrs["summary"]) if "summary" in self.attrs else [""]
        *details, verdict = map(escape, lines)
        words = "\n".join([*details, f"<b>{verdict}</b>"])
        # The classes keep a notebook from reading a token's dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">'
        return f"{opening}{words}</div>{self.to_html(max_rows=6)}"


class Results:
    """The results so far, as compact columns: there may be millions."""

    def __init__(self, ignore: frozenset[str]) -> None:
        self.files: list[str] = []
        self._ignore = ignore
        self._numbers = array("q")
        self._codes: list[list[str]] = []
        self._error_codes = {code: ErrorCode(code) for code in RECORD_CHECKS}
        self._problems: dict[tuple[str, str], Problem] = {}
        self._unchecked: dict[str, tuple[Place, str]] = {}
        self._times_unchecked: Counter[str] = Counter()
        # Each once, in order of first use.
        self.bases: dict[str, None] = {}
        self.remarks: dict[str, None] = {}
        self.trained_cut = self.with_errors = 0

    def add(self, place: Place, record: Audited) -> None:
        trained = -1 if record.trained is None else record.trained
        self.files.append(place.file)
        self._numbers.extend((*place[1:], record.tokens, trained, *(record.sides or (-1, -1))))
        self.trained_cut += record.cut
        self.bases[record.basis] = None
        self.remarks |= dict.fromkeys(record.remarks)
        for code, why in record.broken.items():
            self._unchecked.setdefault(code, (place, why))
            self._times_unchecked[code] += 1
        findings: dict[str, Finding] = {}
        for finding in record.findings:
            findings.setdefault(finding.code, finding)
        errors = {code for code, finding in findings.items() if finding.severity == "error"}
        self._codes.append([self._error_codes[c] if c in errors else c for c in findings])
        counted = findings.keys() - self._ignore
        self.with_errors += bool(errors & counted)
        reported = [findings[code] for code in without_repeats(list(findings), self._ignore)]
        worst = next((finding for finding in reported if finding.code in counted), None)
        for finding in reported:
            key = finding.code, finding.severity
            problem = self._problems.setdefault(key, Problem((place, finding)))
            problem.records += 1
            if finding is worst and len(problem.examples) < EXAMPLES:
                problem.examples.append((place, finding))

    def problems(self) -> list[dict[str, Any]]:
        """Errors first, and then the commonest."""
        listed = []
        for (code, severity), problem in self._problems.items():
            examples = problem.examples or [problem.first]
            finding = examples[0][1]
            listed.append(
                {
                    "code": code,
                    "severity": severity,
                    "records": problem.records,
                    "meaning": RECORD_CHECKS[code].meaning,
                    "message": finding.message,
                    "fix": finding.fix,
                    "examples": [place.as_dict() for place, _ in examples],
                    # Each of its records has a worse problem, under which it is listed.
                    "secondary": not problem.examples,
                    "ignored": code in self._ignore,
                }
            )
        return sorted(listed, key=lambda one: (one["severity"] != "error", -one["records"]))

    def broken(self) -> dict[str, str]:
        """The checks that could not run on some record, with how often, where and why."""
        return {
            code: f"In {plural(self._times_unchecked[code], 'record')}, such as "
            f"{audit_summary.spelled(place.as_dict())}: {why}"
            for code, (place, why) in self._unchecked.items()
        }

    def frame(self) -> AuditFrame:
        numbers = np.frombuffer(self._numbers, np.int64).reshape(-1, 6)
        rows, sequences, tokens, trained, chosen, rejected = numbers.T
        columns = {"file": pd.Series(self.files, dtype=str), "row": rows}
        if sequences.any():
            columns["sequence"] = sequences
        columns |= {"tokens": tokens, "trained": _with_gaps(trained)}
        if (chosen >= 0).any():
            columns |= {"chosen": _with_gaps(chosen), "rejected": _with_gaps(rejected)}
        return AuditFrame(columns | {"problems": pd.Series(self._codes, dtype=object)})


def _with_gaps(counts: Ints) -> Any:
    """A column in which -1 is missing."""
    missing = counts < 0
    return pd.arrays.IntegerArray(counts, missing) if missing.any() else counts
