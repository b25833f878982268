"""Compares two tokenizers, OLD and NEW, and gives a minimal example of each difference."""

from collections.abc import Iterable
from functools import partial

from explorer import progress
from explorer.doctor.compare import chats, encoding, static_checks
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.search import search
from explorer.doctor.compare.side import Side, on_both
from explorer.engines.tokenizer import Tokenizer
from explorer.findings import Report
from explorer.loading.spec import Spec


def compare(old: Tokenizer | Spec, new: Tokenizer | Spec, texts: Iterable[str] = ()) -> Report:
    """How `new` differs from `old`. `texts` are the user's own, and are tried last."""
    # A user's class may not be safe in threads, but specs load at the same time, in workers.
    sides = on_both(Side.of, old, new) if isinstance(old, Spec) else (Side.of(old), Side.of(new))
    progress.report("Comparing the vocabularies", 0.05)
    pair, report = Pair(*sides), Report()
    for code, check in static_checks.CHECKS.items():
        report.run(code, partial(check, pair), check.__doc__)
    rendered = chats.Rendered(pair)
    report.run("template-differs", rendered.findings, rendered.promise)
    found, tried = search(pair, rendered.texts, texts)

    promise = f"Both gave the same ids for {'; '.join(tried)}."
    report.run("encodes-differently", partial(encoding.encodes_differently, pair, found), promise)
    promise = "Both decoded the same tokens as the same text."
    report.run("decodes-differently", found.decodings.findings, promise)
    for finding in static_checks.bos_eos_differs(pair):
        report.append(finding)
        report.passed.pop(finding.code, None)
        report.skipped.pop(finding.code, None)
    report.worst_first()
    return report


def verdict(report: Report) -> str:
    if report.failed:
        return "They differ: a model trained on the old one would get other ids or give other text."
    if report:
        return "No errors were found, but see the warnings."
    return "No difference was found in what was tried."
