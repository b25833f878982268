"""Findings that need a whole data set: its mask's rule, and whether its rows are a stream."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from explorer.checks.record.id_checks import mask_irregular, stop_not_trained
from explorer.checks.record.run import RECORD_CHECKS
from explorer.checks.registry import Fault
from explorer.core.findings import Finding
from explorer.core.tokens import Ints
from explorer.prompts.trainer.mask_rule import EVERYTHING, Rule, preferred

# The checks that account for a record. A report says so of each that found nothing.
STATED = ["content-dropped", "not-the-template", "non-canonical", "id-out-of-range"]
STATED += ["stop-not-trained"]
# A stream that is cut in batches leaves a short piece after each.
MOST_SHORT_PIECES = 0.02
NO_EOS = stop_not_trained.finding(
    Fault(
        "No row has EOS, and they differ in length, so they are whole texts and not pieces of one.",
        "Append EOS to each text before it is encoded.",
    )
)


def are_whole_texts(lengths: Ints) -> bool:
    """Whether rows with no EOS differ in length, as the pieces of a stream do only at its end."""
    short = lengths[:-1] < lengths.max()
    return bool(short.sum() > MOST_SHORT_PIECES * len(lengths))


def usual_choices(records: Mapping[Rule, int]) -> list[str]:
    """For each part of a rule, the choice that fits most records. Empty if none shows one."""
    usual = []
    for part in range(len(Rule._fields)):
        votes = Counter[str]()
        for rule, count in records.items():
            votes.update(dict.fromkeys(rule[part] or (), count))
        if len(votes) > 1:  # A trained prompt has a finding of its own.
            del votes[EVERYTHING]
        most = max(votes.values(), default=0)
        usual.append(preferred([one for one in votes if votes[one] == most]) if votes else "")
    return usual


def odd_rules(records: Collection[Rule], usual: list[str]) -> Iterator[tuple[Rule, Finding]]:
    for rule in records:
        for fits, choice in zip(rule, usual, strict=True):
            if fits and fits.isdisjoint((choice, EVERYTHING)):
                what = "" if fits is rule.replies else "a reply "
                message = f"It trains {what}{preferred(fits)}, but most records {choice}."
                fix = "Prepare all of the records in one way."
                yield rule, mask_irregular.finding(Fault(message, fix, "warning"))
                break


def what_held(passed: Collection[str], usual: list[str]) -> str:
    """The mask's rule, and what the checks that passed have found, in sentences."""
    rule, facts = (
        " ".join(usual[1:]).strip(),
        [RECORD_CHECKS[c].passes for c in STATED if c in passed],
    )
    how = (
        "The mask trains" if "mask-irregular" in passed else "Where it is regular, the mask trains"
    )
    sentences = [f"{how} {', '.join(filter(None, [usual[0], rule]))}."] if usual[0] else []
    return " ".join(sentences + [f"Found to hold: {'; '.join(facts)}."] * bool(facts))
