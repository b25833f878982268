"""What it means, for each of the doctor's codes, that a finding's example shows its fault."""

from explorer.checks.text import text_checks
from explorer.checks.tokenizer.own_class import cuts_of
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind


def cuts(tokenizer, line):
    return {len(line) - end for end in tokenizer.tokenize(line).ends.tolist()} & set(range(1, 7))


def beside_a_hole(tokenizer, id_):
    return not (tokenizer.has(id_ + 1) and (id_ == 0 or tokenizer.has(id_ - 1)))


def changed(tokenizer, ids, finding):
    return tokenizer.decode(ids) != finding.example


def marks(tokenizer, ids):
    return [id_ for id_ in ids if id_ in tokenizer.facts.marked(tokenizer.vocabulary).values()]


# Each takes the tokenizer, the example's ids as Explore opens it, and the finding.
SHOWN_BY_IDS = {
    "id-collision": lambda t, ids, f: any(ids.count(i) > 1 for i in ids if f"id {i}" in f.message),
    "id-gap": lambda t, ids, f: any(beside_a_hole(t, id_) for id_ in ids),
    "missing-bytes": changed,
    "missing-unk": changed,
    "missing-decoder": changed,
    "added-token-corrupt": changed,
    "added-token-gains-space": changed,
    "special-strips-whitespace": changed,
    "unreachable-token": lambda t, ids, f: not any(f"id {id_} " in f.message for id_ in ids),
    "stored-truncation": lambda t, ids, f: len(ids) > t.facts.stored["truncation"]["max_length"],
    "stored-padding": lambda t, ids, f: len(ids) < t.facts.stored["padding"]["strategy"]["Fixed"],
    "pad-is-eos": lambda t, ids, f: f.opens.show_ids and ids[-2:] == [t.role_id("eos")] * 2,
    "special-split": lambda t, ids, f: len(marks(t, ids)) == 1,
    "special-never-matched": lambda t, ids, f: t.facts.specials[f.example] not in ids,
    "added-token-splits-words": lambda t, ids, f: len(ids) > len(marks(t, ids)) > 0,
    "merge-order": lambda t, ids, f: len(set(map(tuple, cuts_of(t, f.example)))) == 2,
    "id-beyond-size": lambda t, ids, f: max(ids) >= t.vocab_size,
    "beyond-model-vocab": lambda t, ids, f: max(ids) >= t.facts.model_size,
    "digit-grouping": lambda t, ids, f: (
        len({frozenset(cuts(t, line)) for line in f.example.split("\n")}) > 1
        or f.severity == "info"
    ),
}


def shows_its_fault(tokenizer, finding):
    try:
        tokens = tokenizer.tokenize(finding.example, finding.opens.specials, finding.opens.bos_eos)
    except ExplorerError:
        return finding.code in ("round-trip", "missing-bytes", "missing-unk")
    if check := text_checks.CHECKS.get(finding.code):
        return bool(list(check(tokenizer, tokens)))
    if finding.code == "missing-bytes" and tokens.kind_counts[Kind.UNKNOWN]:
        return True
    return SHOWN_BY_IDS[finding.code](tokenizer, tokens.ids.tolist(), finding)


def assert_examples_show_their_faults(tokenizer, findings):
    """Chats, other columns and weights have tests of their own."""
    for finding in findings:
        assert finding.example or finding.severity == "info" or finding.code == "id-gap", finding
        if finding.example and not (finding.opens.messages or finding.opens.columns):
            assert finding.code == "untrained-token" or shows_its_fault(tokenizer, finding), finding
