"""Audits token shards for pre-training. A record is a document."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explorer.checks.shard import sample
from explorer.checks.shard.documents import Documents
from explorer.checks.shard.markers import markers_of
from explorer.checks.shard.shard_checks import CHECKS, FaultIn, ShardSubject
from explorer.core.findings import Finding, NotApplicable, Severity
from explorer.core.tokens import Ints
from explorer.core.wording import listed, plural
from explorer.corpus.rows import Unreadable
from explorer.corpus.shards import Shard, ShardFile
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.layouts import excerpt_of
from explorer.prompts.trainer.id_row import laid_out
from explorer.runtime import progress
from explorer.tools import parallel
from explorer.tools.audit.layout_tally import LayoutTally
from explorer.tools.audit.report import (
    UNREADABLE_FILES,
    AuditReport,
    ErrorCode,
    Place,
    Problem,
    Summary,
    percent,
    without_repeats,
)
from explorer.tools.audit.results import EXAMPLES, AuditFrame, totals

# The windows that are encoded again in all shards, the fewest in one, and those in one call.
SAMPLE_WINDOWS, FEWEST_WINDOWS, WINDOWS_AT_ONCE = 256, 8, 32
FROM_THE_SAMPLE = ("wrong-tokenizer", "special-in-content", "non-canonical")
EXCERPT_TOKENS = 200
# Runs `function(tokenizer, *args)`, wherever the tokenizer is.
Caller = Callable[..., Any]
Key = tuple[str, Severity]


class ShardReport(AuditReport):
    codes = (*CHECKS, UNREADABLE_FILES)
    noun = "document"


class ShardAudit:
    """An audit of token shards: add each, then take the frame. A document costs a few bytes."""

    def __init__(self, call: Caller, cores: parallel.Cores, all_text: bool) -> None:
        self._call, self._cores, self._all_text = call, cores, all_text
        self._markers = call(markers_of)
        self._counts = np.zeros(self._markers.size + 1, np.int64)
        self._layouts = LayoutTally()
        # For each shard: its description, and its documents' bounds and problems, as bits.
        self._shards: list[dict[str, Any]] = []
        self._bounds: list[Ints] = []
        self._bits: list[Ints] = []
        # Each problem's first finding, in the order of the bits.
        self._findings: dict[Key, Finding] = {}
        self._looked, self._skipped, self._damaged = set[str](), dict[str, str](), dict[str, str]()
        self._longest = self._filled = self._sampled = self._mentions = 0
        self._is_unfinished = False

    def add_all(self, found: Sequence[Shard | ShardFile], dtype: str | None) -> None:
        sizes = np.array([one.file.size if isinstance(one, ShardFile) else 1 for one in found])
        shares, size = sizes / (sizes.sum() or 1), self._markers.size
        for one, share, done in zip(found, shares, shares.cumsum() - shares, strict=True):
            progress.report(f"Auditing {one.name}…", float(done))
            try:
                self._add(one.mapped(size, dtype) if isinstance(one, ShardFile) else one, share)
            except Unreadable as reason:
                self._damaged[one.name] = str(reason)

    def _add(self, shard: Shard, share: float) -> None:
        """Audits one shard. `share` is its part of all the shards, and so of the sample."""
        documents = Documents(shard.ids, self._markers, shard.ends, not shard.damage)
        subject = ShardSubject(documents, self._longest * self._is_unfinished)
        self._encode_again(subject, max(round(SAMPLE_WINDOWS * share), FEWEST_WINDOWS))
        self._bits.append(self._check(subject))
        self._bounds.append(documents.bounds)
        self._counts += documents.counts
        self._add_layouts(shard.name, documents)
        separator = self._markers.names.get(documents.separator)
        if separator:
            self._longest = max(self._longest, int(np.diff(documents.bounds).max()))
        self._is_unfinished = documents.lacks_end
        if shard.damage:
            self._damaged[shard.name] = shard.damage
        about = {"file": shard.name, "dtype": shard.ids.dtype.name, "reading": shard.reading}
        self._shards.append(about | {"tokens": len(shard.ids), "separator": separator})

    def _encode_again(self, subject: ShardSubject, most_windows: int) -> None:
        documents, tokens = subject.documents, len(subject.documents.ids)
        starts = sample.windows(tokens, None if self._all_text else most_windows)

        def tasks() -> Iterator[tuple[int, Callable[[], Any]]]:
            for at in range(0, len(starts), WINDOWS_AT_ONCE):
                some = starts[at : at + WINDOWS_AT_ONCE]
                runs = [run for start in some for run in sample.runs_in(documents, start)]
                subject.sampled_tokens += sum(len(run.ids) for run in runs)
                subject.sampled_documents += len({run.document for run in runs})
                yield at, partial(self._call, sample.examine, runs)

        for at, future in self._cores.in_order(tasks()):
            differences, spelled = future.result()
            subject.differences += differences
            subject.spelled += spelled
            if self._all_text:
                progress.report("Encoding the shard's text again…", at / len(starts))
        self._sampled += min(len(starts) * sample.WINDOW, tokens)
        self._mentions += len({one.document for one in subject.spelled})

    def _check(self, subject: ShardSubject) -> Ints:
        bits = np.zeros(len(subject.documents), np.uint16)
        for code, check in CHECKS.items():
            try:
                for fault in check.faults(subject):
                    assert isinstance(fault, FaultIn)
                    finding = check.finding(fault)
                    self._findings.setdefault(key := (code, finding.severity), finding)
                    bits[fault.documents] |= 1 << list(self._findings).index(key)
                self._looked.add(code)
            except NotApplicable as why:
                self._skipped[code] = str(why)
        return bits

    def _add_layouts(self, name: str, documents: Documents) -> None:
        times = np.zeros(len(documents.forms), np.int64)
        np.add.at(times, documents.form_of, 1)
        commonest = documents.forms[times.argmax()]
        ids = documents.ids[slice(*documents.bounds[commonest.first_document :][:2])]
        ends = [*ids[:EXCERPT_TOKENS], *ids[EXCERPT_TOKENS:][-EXCERPT_TOKENS:]]
        for form, count in zip(documents.forms, times.tolist(), strict=True):
            excerpt = self._call(_excerpt, ends) if form is commonest else ""
            self._layouts.add(form.layout, Place(name, form.first_document + 1), excerpt, count)
            self._filled += count * form.is_filled

    def frame(self, limit: int | None, strict: bool, ignore: Sequence[str]) -> AuditFrame:
        tokens = pd.Series(_joined(list(map(np.diff, self._bounds))), copy=False)
        lengths = {"tokens": tokens, "trained": tokens}
        figures = totals(pd.DataFrame(lengths, copy=False), limit, 0) | self._figures(len(tokens))
        bits, keys = _joined(self._bits), list(self._findings)
        combinations = {
            int(value): tuple(key for bit, key in enumerate(keys) if value >> bit & 1)
            for value in np.unique(bits)
        }
        frame = AuditFrame(self._places() | lengths | _problems(bits, combinations), copy=False)
        tally = Counter({some: int((bits == n).sum()) for n, some in combinations.items()})
        report = ShardReport(figures, tally)
        for key, finding in self._findings.items():
            values = [
                value
                for value, some in combinations.items()
                if key in some and key[0] in without_repeats([code for code, _ in some], ignore)
            ]
            if len(rows := np.flatnonzero(np.isin(bits, values, kind="sort"))):
                first = frame.iloc[rows[:EXAMPLES]]
                places = list(map(Place, first["file"], first["row"].tolist()))
                about: Summary = {"meaning": CHECKS[key[0]].meaning, "records": len(rows)}
                report.append(Problem(**vars(finding), **about, examples=places, secondary=False))
        passed = self._looked.difference(code for code, _ in keys)
        sampled = "" if figures["sampled_share"] == 1 else " in the sample"
        report.passed = {
            code: f"No document{sampled * (code in FROM_THE_SAMPLE)} has it."
            for code in CHECKS
            if code in passed
        }
        report.skipped = {c: why for c, why in self._skipped.items() if c not in self._looked}
        if self._damaged:
            report.could_not_run(UNREADABLE_FILES, ": ".join(next(iter(self._damaged.items()))))
        report.strict, report.ignore = strict, ignore
        report.totals["sentences"] = _sentences(report.totals)
        frame.report, frame.layouts = report.worst_first(), self._layouts.frame()
        skipped = [{"file": file, "reason": reason} for file, reason in self._damaged.items()]
        frame.attrs = {"skipped": skipped, "broken": report.broken, "summary": report.summary()}
        return frame

    def _places(self) -> dict[str, Any]:
        sizes = [len(bounds) - 1 for bounds in self._bounds]
        return {
            "file": pd.Categorical([shard["file"] for shard in self._shards]).repeat(sizes),
            "row": _joined([np.arange(1, size + 1, dtype=np.int32) for size in sizes]),
            "start": _joined([bounds[:-1] for bounds in self._bounds]),
        }

    def _figures(self, documents: int) -> Summary:
        markers, counts = self._markers, self._counts
        text_tokens = int(counts[markers.is_token].sum() - counts[list(markers.names)].sum())
        text_bytes = None if markers.text_bytes is None else int(counts @ markers.text_bytes)
        readings = dict.fromkeys(shard["reading"] for shard in self._shards)
        assumed = [f"The ids are {'; '.join(readings)}."] * bool(readings)
        if self._mentions and all(code != "special-in-content" for code, _ in self._findings):
            mentions = plural(self._mentions, "document")
            assumed.append(f"The name of a marker in {mentions} is taken as part of the text.")
        if "no-separator" not in self._looked and documents:
            assumed.append(self._skipped["no-separator"])
        return self._layouts.summary() | {
            "shards": self._shards,
            "fill_in_the_middle_share": self._filled / (documents or 1),
            "text_tokens": text_tokens,
            "bytes": text_bytes,
            "bytes_per_token": text_bytes / text_tokens if text_bytes and text_tokens > 0 else None,
            "vocabulary": int(markers.is_token.sum()),
            "unused": int((counts[markers.is_token] == 0).sum()),
            "sampled_share": self._sampled / (int(counts.sum()) or 1),
            "bad_rows": 0,
            "damaged_files": list(self._damaged),
            "assumed": " ".join(assumed),
        }


def _problems(bits: Ints, combinations: dict[int, tuple[Key, ...]]) -> dict[str, Any]:
    """The frame's column of codes. Documents with the same problems share one list."""
    codes = np.empty(max(combinations, default=0) + 1, object)
    for value, some in combinations.items():
        codes[value] = [ErrorCode(code) if level == "error" else code for code, level in some]
    # If millions are all alike, they need no room, though the column is then read-only.
    is_alike = len(combinations) == 1 and len(bits) > 1_000_000
    column = np.broadcast_to(codes[-1:], len(bits)) if is_alike else codes[bits]
    return {"problems": pd.Series(column, dtype=object, copy=False)}


def _joined(parts: list[Ints]) -> Ints:
    """The shards' arrays as one. That of a single shard is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.uint16), *parts])


def _excerpt(tokenizer: Tokenizer, ids: list[int]) -> str:
    return excerpt_of(laid_out(tokenizer, [min(int(id_), 2**63 - 1) for id_ in ids]))


def _sentences(found: Summary) -> list[str]:
    if not found["records"]:
        return []
    documents, shards = plural(found["records"], "document"), plural(len(found["shards"]), "shard")
    separators = list(dict.fromkeys(filter(None, (one["separator"] for one in found["shards"]))))
    between = f", separated by {listed(separators)}" if separators else ""
    lines = [
        f"{found['tokens']:,} tokens in {shards} make {documents}{between}.",
        f"The median is {found['median']:,} tokens, and the longest {found['longest']:,}.",
    ]
    if limit := found["max_length"]:
        lines.append(f"{percent(found['records_cut_share'])} are longer than {limit:,}.")
    lines.append(f"{percent(found['fill_in_the_middle_share'])} are fill-in-the-middle.")
    if ratio := found["bytes_per_token"]:
        text = f"{found['bytes']:,} bytes in {found['text_tokens']:,} tokens"
        lines.append(f"The text between markers has {text}: {ratio:.2f} bytes per token.")
    unused = f"{found['unused']:,} of the vocabulary's {found['vocabulary']:,} tokens"
    lines.append(f"{unused} are never used ({percent(found['unused'] / found['vocabulary'])}).")
    share = found["sampled_share"]
    again = "all of the text" if share == 1 else f"an even sample of {100 * share:.2g}% of them"
    return [*lines, f"Every id was counted and range-checked, and {again} was encoded again."]
