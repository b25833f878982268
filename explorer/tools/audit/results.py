"""Collects an audit's results, record by record, into a frame and its report."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from explorer.checks.record.id_checks import text_goes_on
from explorer.checks.record.run import RECORD_CHECKS
from explorer.core.findings import Finding, Severity
from explorer.core.frames import Frame
from explorer.core.tokens import Ints
from explorer.core.wording import plural
from explorer.prompts.trainer.mask_rule import Rule
from explorer.prompts.trainer.other_columns import unread_sentence
from explorer.tools.audit import across_records
from explorer.tools.audit.auditor import Audited, Reading
from explorer.tools.audit.layout_tally import LayoutTally
from explorer.tools.audit.report import (
    AuditReport,
    ErrorCode,
    Place,
    Problem,
    Summary,
    is_error,
    severities,
    without_repeats,
)

EXAMPLES = 5
ERROR_CODES = {code: ErrorCode(code) for code in RECORD_CHECKS}
# A record's row, sequence, tokens, trained tokens, two sides and reading.
NUMBERS = 7
AUDIT_THE_TRAINER = "call explorer.audit(trainer)."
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


@dataclass
class Group:
    """The records that have one code at one severity."""

    first: tuple[Place, Finding]
    records: int = 0
    # The first records whose worst problem it is, by their indexes.
    examples: dict[int, tuple[Place, Finding]] = field(default_factory=dict)

    def problem(self) -> Problem:
        examples = [self.examples[index] for index in sorted(self.examples)]
        places, (finding, *_) = zip(*examples or [self.first], strict=True)
        return Problem(
            **vars(finding),
            meaning=RECORD_CHECKS[finding.code].meaning,
            records=self.records,
            examples=list(places),
            secondary=not self.examples,
        )


class AuditFrame(Frame):
    """An audit's rows, which print as its `report`. A slice of it is a plain frame."""

    _metadata = ["report", "layouts"]  # noqa: RUF012
    report: AuditReport
    layouts: Frame

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_() + str(self.to_html(max_rows=6))


class Results:
    """The results so far, as compact columns: there may be millions."""

    def __init__(self, ignore: frozenset[str]) -> None:
        self.files: list[str] = []
        self._ignore = ignore
        self._numbers = array("q")
        self._codes: list[list[str]] = []
        self._groups: dict[tuple[str, Severity], Group] = {}
        self._first_broken: dict[str, str] = {}
        self._times_broken: Counter[str] = Counter()
        # Each once, numbered in order of first use.
        self._readings: dict[Reading, int] = {}
        self._usual: list[str] = []
        # The indexes of the records whose media have no placeholder.
        self._unplaced: defaultdict[Finding, array[int]] = defaultdict(lambda: array("q"))
        self.trained_cut = 0
        self.layouts = LayoutTally()

    def add(self, place: Place, record: Audited) -> None:
        trained = -1 if record.trained is None else record.trained
        if record.unplaced:
            self._unplaced[record.unplaced].append(len(self.files))
        self.files.append(place.file)
        self._numbers.extend((*place[1:], record.tokens, trained, *(record.sides or (-1, -1))))
        self.trained_cut += record.cut
        self._numbers.append(self._readings.setdefault(record.reading, len(self._readings)))
        self.layouts.add(record.layout, place, record.excerpt)
        for code, why in record.broken.items():
            self._first_broken.setdefault(code, f"{place}: {why}")
            self._times_broken[code] += 1
        self._codes.append([])
        if record.findings:
            self._note(len(self._codes) - 1, record.findings)

    def _note(self, index: int, found: Iterable[Finding]) -> None:
        """Gives a record those of these findings whose codes it does not have yet."""
        codes, new = self._codes[index], dict[str, Finding]()
        for finding in (one for one in found if one.code not in codes):
            codes.append(ERROR_CODES[finding.code] if finding.severity == "error" else finding.code)
            new[finding.code] = finding
        codes.sort(key=is_error, reverse=True)
        place = Place(self.files[index], *self._numbers[NUMBERS * index : NUMBERS * index + 2])
        reported = without_repeats(codes, self._ignore)
        worst = next((code for code in reported if code not in self._ignore), None)
        for code in filter(new.__contains__, reported):
            group = self._groups.setdefault((code, new[code].severity), Group((place, new[code])))
            group.records += 1
            if code == worst:
                group.examples[index] = place, new[code]
            if len(group.examples) > EXAMPLES:
                del group.examples[max(group.examples)]

    def _found_together(self) -> Iterator[tuple[Finding, Iterable[int]]]:
        """The findings that no record shows alone, each with the indexes of its records."""
        numbers = np.frombuffer(self._numbers, np.int64).reshape(-1, NUMBERS)
        readings, own = list(self._readings), numbers[:, -1]
        # Where any record has placeholders, media with none are an error.
        while self._unplaced and any(reading.has_placeholders for reading in readings):
            noted, indexes = self._unplaced.popitem()
            yield replace(noted, severity="error"), indexes
        goes_on = readings and all(text_goes_on.code in reading.noted for reading in readings)
        if goes_on and across_records.are_whole_texts(numbers[:, 2]):
            yield across_records.NO_EOS, range(len(own))
            self._readings = {one._replace(noted=()): at for one, at in self._readings.items()}
        rules = Counter[Rule]()
        for reading, records in zip(readings, np.bincount(own).tolist(), strict=True):
            rules[reading.rule] += records
        self._usual = across_records.usual_choices(rules)
        for rule, finding in across_records.odd_rules(rules, self._usual):
            odd = np.isin(own, [at for at, one in enumerate(readings) if one.rule == rule])
            yield finding, odd.nonzero()[0].tolist()

    def report(self, totals: Summary) -> AuditReport:
        """The audit's report. Errors come first, and then the commonest findings."""
        tally = Counter(tuple(severities(codes).items()) for codes in self._codes)
        report = AuditReport(totals | self.layouts.summary(), tally)
        groups = sorted(self._groups.values(), key=lambda group: -group.records)
        report += map(Group.problem, groups)
        found = {code for combination in tally for code, _ in combination}
        found |= {code for reading in self._readings for code in reading.noted}
        passed = {code for reading in self._readings for code in reading.passed} - found
        report.passed = {code: "No record has it." for code in RECORD_CHECKS if code in passed}
        for reading in self._readings:
            for code, why in (one for one in reading.skipped if one[0] not in found):
                report.skip(code, why)
        for code, first in self._first_broken.items():
            records = plural(self._times_broken[code], "record")
            report.could_not_run(code, f"In {records}, such as {first}")
        # What was found of some records is not said of all.
        held = report.passed.keys() - {code for one in self._readings for code, _ in one.skipped}
        held -= {"stop-not-trained"} if "end-cut-off" in found else set()
        report.totals["held"] = across_records.what_held(held, self._usual)
        return report.worst_first()

    def assumptions(self, is_template_given: bool, max_length: int | None) -> str:
        """How the records were read, in sentences."""
        bases = dict.fromkeys(reading.basis for reading in self._readings)
        sentences = [PREPARED[basis] for basis in bases if basis in PREPARED]
        if guesses := [TRAINED[basis] for basis in bases if basis in TRAINED]:
            if "template" in bases or "inferred" in bases:
                whose = "the given" if is_template_given else "the model's"
                guesses.append(f"chats use {whose} template")
            guesses.append(f"the limit is {max_length:,}" if max_length else "there is no limit")
            sentences.append(f"Assumed: {'; '.join(guesses)}.")
            sentences.append(f"To see what a trainer really does, {AUDIT_THE_TRAINER}")
        if any(reading.is_uncollated for reading in self._readings):
            unseen = "The collator was not seen, and may still cut, pad or mask them"
            sentences.append(f"{unseen}: {AUDIT_THE_TRAINER}")
        if self._unplaced:
            sentences.append("No record has a placeholder for its media, so a trainer must add it.")
        if unread := [name for reading in self._readings for name in reading.unread_columns]:
            sentences.append(unread_sentence(unread))
        for reading in self._readings:
            sentences += [*(RECORD_CHECKS[code].meaning for code in reading.noted), *reading.notes]
        return " ".join(dict.fromkeys(sentences))

    def frame(self) -> AuditFrame:
        for finding, indexes in self._found_together():
            for index in indexes:
                self._note(index, [finding])
        numbers = np.frombuffer(self._numbers, np.int64).reshape(-1, NUMBERS)
        rows, sequences, tokens, trained, chosen, rejected, _ = numbers.T
        columns = {"file": pd.Series(self.files, dtype=str), "row": rows}
        if sequences.any():
            columns["sequence"] = sequences
        columns |= {"tokens": tokens, "trained": _with_gaps(trained)}
        if (chosen >= 0).any():
            columns |= {"chosen": _with_gaps(chosen), "rejected": _with_gaps(rejected)}
        frame = AuditFrame(columns | {"problems": pd.Series(self._codes, dtype=object)})
        frame.layouts = self.layouts.frame()
        return frame


def _with_gaps(counts: Ints) -> Any:
    """A column in which -1 is missing."""
    missing = counts < 0
    return pd.arrays.IntegerArray(counts, missing) if missing.any() else counts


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
