"""An audit's `Report`: its findings by code, its totals in words, and its verdict."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.checks.record.run import RECORD_CHECKS
from explorer.core.findings import Finding, Report, Severity
from explorer.core.wording import plural

# The figures and findings of an audit as plain data: `frame.attrs["summary"]`.
Summary = dict[str, Any]
# The codes under which `broken` names what could not be read.
UNUSABLE_ROWS, UNREADABLE_FILES = "unusable-rows", "unreadable-files"
# Each of these says nothing new beside any of the worse codes that it maps to.
REPEATS = {
    "too-long": {"end-cut-off", "nothing-trained", "pair-identical"},
    "end-cut-off": {"nothing-trained", "pair-identical"},
    "nothing-trained": {"pair-identical", "unknown-role"},
    "unknown-token": {"word-without-token", "id-out-of-range"},
    "untrained-token": {"id-out-of-range"},
    "labels-differ": {"id-out-of-range"},
    "non-canonical": {"wrong-tokenizer", "ids-overflow", "no-separator"},
    "marker-order": {"wrong-tokenizer", "ids-overflow"},
}


class ErrorCode(str):
    """A code that is an error in this record. In another, the same code may be a warning."""


def is_error(code: str) -> bool:
    return isinstance(code, ErrorCode)


def severities(codes: list[str]) -> dict[str, Severity]:
    return {code: "error" if is_error(code) else "warning" for code in codes}


def without_repeats(codes: list[str], ignore: Collection[str] = ()) -> list[str]:
    """The codes under which a record is reported."""
    counted = set(codes).difference(ignore)
    return [code for code in codes if counted.isdisjoint(REPEATS.get(code, ()))]


class Place(NamedTuple):
    """Where a record is. It prints as "a.jsonl:7", or "a.jsonl:7#2" for a row's second sequence."""

    file: str
    row: int
    # From 1 in a batch or a packed row, and 0 in a row that is one record.
    sequence: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.row}" + (f"#{self.sequence}" if self.sequence else "")

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() if self.sequence else {"file": self.file, "row": self.row}


@dataclass(frozen=True, kw_only=True)
class Problem(Finding):
    """One record's finding, which stands for all the records with its code and severity."""

    meaning: str
    records: int
    # The first records whose worst problem it is.
    examples: list[Place]
    # Each of its records has a worse problem, under which that record is listed.
    secondary: bool


class AuditReport(Report):
    """The report on a data set. Its findings are `Problem`s, and its verdict counts records."""

    codes = (*RECORD_CHECKS, UNUSABLE_ROWS, UNREADABLE_FILES)
    noun = "record"

    def __init__(self, totals: Summary, tally: Counter[tuple[tuple[str, Severity], ...]]) -> None:
        """`tally` has the number of records with each combination of codes and severities."""
        super().__init__()
        self.totals, self._tally = totals, tally

    @property
    def problems(self) -> list[Problem]:
        return [finding for finding in self if isinstance(finding, Problem)]

    def summary(self) -> Summary:
        keys = ("code", "severity", "records", "meaning", "message", "fix", "secondary")
        problems = [
            {key: getattr(one, key) for key in keys}
            | {"examples": list(map(Place.as_dict, one.examples))}
            | {"ignored": one.code in self.ignore}
            for one in self.problems
        ]
        return self.totals | {
            "records_with_errors": self._severities(set(self.ignore))["error"],
            "problems": problems,
            "broken": self.broken,
            "strict": self.strict,
            "ignore": list(self.ignore),
            "status": self.status(),
            "verdict": self.verdict(),
        }

    def status(self, strict: bool = False, ignore: Collection[str] = ()) -> int:
        """As for any report, but 2 with no record, or a file that cannot be read to its end."""
        is_cut_short = UNREADABLE_FILES in self.broken.keys() - self._ignored(ignore)
        return 2 if is_cut_short or not self.totals["records"] else super().status(strict, ignore)

    def _found(self) -> set[str]:
        return {code for found in self._tally for code, _ in found}

    def _severities(self, ignore: set[str]) -> Counter[str]:
        """How many records have an error, and how many a warning."""
        counts = Counter[str]()
        for found, records in self._tally.items():
            counts.update({severity: records for code, severity in found if code not in ignore})
        return counts

    def _findings_sentence(self, strict: bool, ignore: set[str], has_gaps: bool) -> str:
        records, bad = plural(self.totals["records"], self.noun), self._severities(ignore)["error"]
        combinations = ([code for code, _ in found] for found in self._tally)
        codes = {code for found in combinations for code in without_repeats(found, ignore)}
        if not self.totals["records"]:
            return f"No {self.noun} could be read."
        if bad:
            return f"{bad:,} of {records} {'has' if bad == 1 else 'have'} an error."
        if warnings := codes - ignore:
            kinds = plural(len(warnings), "kind")
            refused = ", which a strict audit does not allow" if strict else ""
            return f"No error in {records}, but {kinds} of warning{refused}."
        return f"Audited {records}." if codes or self.broken else f"No problem in {records}."

    def _gaps(self, broken: list[str]) -> str:
        gaps = {
            UNUSABLE_ROWS: f"{plural(self.totals['bad_rows'], 'row')} could not be audited",
            UNREADABLE_FILES: f"{plural(len(self.totals['damaged_files']), 'file')} could not be "
            "read whole",
        }
        checks = [code for code in broken if code not in gaps]
        phrases = [gaps[code] for code in gaps if code in broken]
        return ", and ".join([*phrases, super()._gaps(checks)] if checks else phrases)

    def _body(self) -> Iterator[str]:
        for one in (one for one in self.problems if one.code not in self.ignore):
            more = " and more" if one.records > len(one.examples) else ""
            places = ", ".join(map(str, one.examples)) + more
            yield f"{one.severity} {one.code}, in {plural(one.records, self.noun)}"
            yield f"  {one.meaning}"
            yield f"  At: {'records listed with a worse problem' if one.secondary else places}"
            if one.message != one.meaning:
                yield f"  In the first: {one.message}"
            yield from (f"  Fix: {one.fix}", "")
        for code, why in self.broken.items():
            if code not in self.ignore:
                yield from (f"could not run: {code}", f"  {why}", "")
        yield from layout_lines(self.totals, {at for one in self.problems for at in one.examples})
        closing = self.totals["assumed"], self.totals.get("held")
        yield from filter(None, [*sentences(self.summary()), *closing])


def layout_lines(summary: Summary, named: Collection[Place] = ()) -> Iterator[str]:
    """The layouts with their counts, and one record with its mask. No record is `named` twice."""
    if not (rows := summary["layouts"]):
        return
    legend = ", and ⟦ ⟧ is trained" if any("⟦" in row["layout"] for row in rows) else ""
    yield f"{plural(summary['layout_count'], 'layout')}, where … is text{legend}:"
    width = len(f"{rows[0]['records']:,}")
    for row in rows:
        place = Place(**row["example"])
        where = f"  ({place})" if rows[1:] and place not in named else ""
        yield f"  {row['records']:{width},}  {row['layout']}{where}"
        if hidden := row.get("layouts_left_out_after"):
            yield f"  {'':{width}}  ({hidden:,} more, and then the rarest)"
    if summary["excerpt"]:
        yield from ("A record with the first layout:", f"  {summary['excerpt']}")
    yield ""


def sentences(summary: Summary) -> list[str]:
    """The totals and the lengths, in words."""
    if "shards" in summary or not summary["tokens"]:
        return list(summary.get("sentences", ()))
    trained = percent(summary["trained"] / summary["tokens"])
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
            f"({percent(summary['records_cut_share'])}) and "
            f"{plural(summary['trained_cut'], 'trained token')} "
            f"({percent(summary['trained_cut_share'])})."
        )
    elif summary["max_length"]:
        lines.append(f"A limit of {summary['max_length']:,} cuts no record.")
    # Records that are truncated already no longer show how long they were.
    if summary["max_length"] or all(one["code"] != "end-cut-off" for one in summary["problems"]):
        enough = summary["limit_for_99_percent"]
        lines.append(f"A limit of {enough:,} would keep 99% of the records whole.")
    median, longest = summary["median"], summary["longest"]
    return [*lines, f"The median is {median:,} tokens, and the longest {longest:,}."]


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")
