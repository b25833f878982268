"""Compares two tokenizers, OLD and NEW, and gives a minimal example of each difference."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from explorer import progress
from explorer.doctor.compare import static_checks
from explorer.doctor.compare.encoding import encoding_findings
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.records import Record, RecordComparison
from explorer.doctor.compare.search import Search
from explorer.doctor.compare.side import Side, on_both
from explorer.doctor.compare.templates import TemplateComparison
from explorer.engines.tokenizer import Tokenizer
from explorer.findings import Report
from explorer.loading.spec import Spec
from explorer.wording import listed

# These say what was tried when they pass.
SEARCHES = ("encodes-differently", "template-differs", "records-differ")
CODES = {*static_checks.CHECKS, *SEARCHES, "decodes-differently", "files"}


class ComparisonReport(Report):
    def verdict(self, strict: bool = False, ignore: Collection[str] = ()) -> str:
        counts = super().verdict(strict, ignore)
        if self.status(ignore=ignore) != 1:
            return counts
        effect = "a model trained on the old one would get other ids or give other text"
        return f"They differ: {effect}. {counts}"


def compare(
    old: Tokenizer | Spec,
    new: Tokenizer | Spec,
    texts: Iterable[str] = (),
    records: Iterable[Record] | None = None,
    unread: Sequence[str] = (),
) -> Report:
    """How `new` differs from `old`. A `Spec` that is not trusted is loaded in a worker.

    `texts` and `records` are the user's own. Reading them fills `unread` with what was left out.
    """
    # A user's class may not be safe in threads, but specs load at the same time.
    sides = on_both(Side.of, old, new) if isinstance(old, Spec) else (Side.of(old), Side.of(new))
    pair = Pair(*sides)
    progress.report("Comparing the vocabularies", 0.05)
    report = ComparisonReport("No difference was found in what was tried.")
    for code, check in static_checks.CHECKS.items():
        report.run(code, partial(check, pair), check.__doc__)
    templates, search = TemplateComparison(pair), Search(pair)
    report.run("template-differs", templates.other_texts, None)
    report.run("encodes-differently", partial(static_checks.wrapping_differs, pair), None)
    # A search and its findings are two steps, so that a timeout loses nothing that was found.
    report.run("encodes-differently", lambda: search.run(templates.prompts, texts), None)
    promise = f"Both gave the same ids for {'; '.join(search.tried)}."
    report.run("encodes-differently", partial(encoding_findings, pair, search.examples), promise)
    promise = "Both decoded the same tokens as the same text."
    report.run("decodes-differently", search.examples.decodings.findings, promise)
    if "encodes-differently" in report.broken and not pair.has_server:
        report.could_not_run("decodes-differently", report.broken["encodes-differently"])
    if "template-differs" in report.passed:
        # Where texts get other ids, so do chats, and that is no news.
        explained = any(found.code == "encodes-differently" for found in report)
        report.run(
            "template-differs", list if explained else templates.other_ids, templates.promise
        )
    if records is not None:
        data_set = RecordComparison(pair)
        report.run("records-differ", partial(data_set.run, records), None)
        report.run("records-differ", partial(data_set.findings, templates.causes), data_set.promise)
    _note_unread(report, unread)
    report.worst_first()
    return report


def _note_unread(report: Report, unread: Sequence[str]) -> None:
    """Pictures in a folder are no text to try. Any other file that was left out is a gap."""
    if gaps := [why for why in unread if not why.endswith(": binary")]:
        report.could_not_run("files", f"Not compared: {listed(gaps)}")
    elif unread:
        report.skipped["files"] = listed(unread)
