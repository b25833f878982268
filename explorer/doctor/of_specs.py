"""The doctor's work on tokenizers that are not loaded yet, for a new worker to do."""

from explorer.doctor import examine
from explorer.doctor.compare import compare
from explorer.findings import Report
from explorer.loading.build import tokenizer_for
from explorer.loading.spec import Spec


def load_and_check(spec: Spec) -> Report:
    return examine.check(tokenizer_for(spec))


def load_and_compare(old: Spec, new: Spec) -> Report:
    return compare(tokenizer_for(old), tokenizer_for(new))
