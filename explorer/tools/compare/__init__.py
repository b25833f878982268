"""Compares two tokenizers, OLD and NEW, and gives a minimal example of each difference."""

from functools import partial

from explorer.checks.registry import REGISTRY
from explorer.core.findings import Report
from explorer.core.wording import listed
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.runtime import progress
from explorer.tools.compare import static_checks
from explorer.tools.compare.pair import Pair, Side, on_both
from explorer.tools.compare.search import Search
from explorer.tools.compare.stages import encoding_findings
from explorer.tools.compare.templates import TemplateComparison
from explorer.tools.compare.user_data import RecordComparison, TextsAndChats

# These say what was tried when they pass.
SEARCHES = ("encodes-differently", "template-differs", "records-differ")
CODES = {*static_checks.CHECKS, *REGISTRY["search"], "files"}


class Comparison(Report):
    all_clear = "No difference was found in what was tried."
    on_error = "They differ: a model trained on the old one would get other ids or give other text."
    sides, stated, codes = ("old", "new"), SEARCHES, CODES


def compare(
    old: Tokenizer | Spec, new: Tokenizer | Spec, own: TextsAndChats | None = None
) -> Report:
    """How `new` differs from `old`. A `Spec` that is not trusted is loaded in a worker."""
    texts, records, unread, no_text = own or TextsAndChats()
    # A user's class may not be safe in threads, but specs load at the same time.
    sides = on_both(Side, old, new) if isinstance(old, Spec) else (Side(old), Side(new))
    pair = Pair(*sides)
    progress.report("Comparing the vocabularies", 0.05)
    report = static_checks.CHECKS.run(Comparison(), pair)
    report.title = f"{old.name} → {new.name}"
    templates, search = TemplateComparison(pair), Search(pair)
    # Each search and its findings are two steps, so that a timeout loses nothing that was found.
    report.run("template-differs", templates.render)
    report.run("encodes-differently", lambda: search.run(templates.texts, texts))
    report.run("encodes-differently", partial(static_checks.wrapping_differs, pair))
    passes = f"Both gave the same ids for {'; '.join(search.tried)}."
    report.run("encodes-differently", partial(encoding_findings, pair, search.examples), passes)
    if pair.takes_requests:
        report.skip("decodes-differently", "Only what a server feeds its model is compared.")
    else:
        passes = "Both decoded the same tokens as the same text."
        report.run("decodes-differently", search.examples.decodings.findings, passes)
    explained = any(found.code == "encodes-differently" for found in report)
    report.run("template-differs", partial(templates.findings, explained), templates.passes)
    if records is not None:
        data_set = RecordComparison(pair)
        report.run("records-differ", partial(data_set.run, records))
        report.run("records-differ", partial(data_set.findings, templates.causes), data_set.passes)
    if unread:
        report.could_not_run("files", f"Not compared: {listed(unread)}")
    elif no_text:
        report.skip("files", listed(no_text))
    return report.worst_first()
