"""The first stage at which two tokenizers treat a text differently, and a finding for each."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from explorer.checks.registry import REGISTRY, Fault, skipping_refusal
from explorer.checks.tokenizer.own_class import cuts_of, misordered_word
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, NotChecked, Severity
from explorer.core.tokens import SPACE_MARK, readable
from explorer.core.wording import listed, quoted
from explorer.engines import byte_alphabet
from explorer.engines.engine import Facts
from explorer.engines.tokenizer import Tokenizer
from explorer.tools.compare.counterexamples import Counterexamples, shape
from explorer.tools.compare.pair import IdChange, Pair, RoundTrip, Side

ENCODES_DIFFERENTLY = REGISTRY["search"].state(
    "encodes-differently",
    "error",
    "A text gets different ids, or different BOS and EOS tokens are added to it.",
    "Make the stage that it names the same in both.",
    details="Only a warning if NEW uses an added token in that text.",
)
CAUSES = {
    "normalizer": (
        "They first differ at the normalizer, which changes the text before it is split.",
        "Give both the same normalizer.",
    ),
    "split": (
        "They first differ at the split into words.",
        "Give both the same pre-tokenizer: its pattern, digit rule and prefix space.",
    ),
    "merges": (
        "They first differ at the merges: the words are the same, but are built from other tokens.",
        "Look for a merge that was lost or moved, and compare ignore_merges and byte_fallback. "
        "For a class, `check` says whether it applies its merges in order.",
    ),
    "model": (
        "They first differ at the model: the words are the same, but are cut into other tokens.",
        "Look for a token that was lost, or whose score changed.",
    ),
    "added tokens": (
        "They first differ at the added tokens: only one finds a token or strips a space.",
        "Give both the same added tokens, with the same lstrip, rstrip and normalized settings.",
    ),
    None: (
        "The stage is unknown, as they could not both be traced through this text.",
        "Open the example in both, and compare how they treat it.",
    ),
}


def encoding_findings(pair: Pair, examples: Counterexamples) -> Iterator[Finding]:
    by_stage = defaultdict(list)
    for text in sorted(examples.found[IdChange.OTHER_TOKENS], key=_plainest):
        by_stage[stage_of(pair, text)].append(text)
    for stage, texts in by_stage.items():
        yield _finding(pair, "error", stage, texts, *CAUSES[stage])
    if texts := examples.found[IdChange.RENUMBERED]:
        cause = "The tokens are the same, but their ids have moved."
        yield _finding(pair, "error", "ids", texts, cause, "Give each token its old id.")
    if (texts := examples.found[IdChange.ADDED]) and not pair.unrelated:
        cause = f"This comes from a token that {pair.new.name} adds."
        fix = "Train the model on text with the added tokens before it is served with them."
        yield _finding(pair, "warning", "added tokens", texts, cause, fix)


def _plainest(text: str) -> tuple[bool, int]:
    return not (text.isascii() and text.isprintable()), len(text)


def _finding(
    pair: Pair, severity: Severity, stage: str | None, texts: list[str], cause: str, fix: str
) -> Finding:
    old, new = pair.encode(texts[:1])[0]
    by_shape: dict[object, str] = {}
    for text in texts:
        by_shape.setdefault(shape(text), text)
    others = [quoted(text, 20) for text in list(by_shape.values())[1:6]]
    message = f"{quoted(texts[0])} {_shown(pair.old, old)}, but {_shown(pair.new, new)}. {cause}"
    if others:
        message += f" Likewise {listed(others, 5)}."
    return ENCODES_DIFFERENTLY.finding(Fault(message, fix, severity, texts[0], stage=stage))


def _shown(side: Side, encoding: RoundTrip | None) -> str:
    if encoding is None:
        return f"is refused by {side.name}"
    ids = encoding.ids.tolist()
    pieces = ""
    if side.vocabulary and ids:
        spelled = [quoted(readable(side.vocabulary.spellings.get(n, b"")), 20) for n in ids[:8]]
        pieces = " ".join(spelled) + (" … " if len(ids) > 8 else " ")
    return f"is {pieces}[{listed(ids, 8)}] in {side.name}"


class Stages(NamedTuple):
    """A text after each stage of tokenizing, in a form that is the same for every library."""

    added: list[int]
    normalized: str
    words: list[bytes]


def stage_of(pair: Pair, text: str) -> str | None:
    """The first stage that differs on the text. None if a tokenizer hides its stages."""
    last = "merges" if "BPE" in (pair.old.facts.model or "") else "model"
    if _same_until_model(pair.old.facts, pair.new.facts):
        return last  # The first trace reads all the merges, which takes long.
    try:
        if any(pair.each(lambda side: side.run(_merges_out_of_order, text), slow=False)):
            return "merges"
        old, new = pair.each(lambda side: side.run(_stages, text))
    except ExplorerError:  # Even after a timeout, the difference itself stands.
        return None
    if old is None or new is None:
        return None
    kept = pair.changes.kept if pair.changes else {}
    if [kept.get(id_) for id_ in old.added] != new.added:
        return "added tokens"
    # One library's normalizer adds the space that another's pre-tokenizer does.
    prefix = "" if pair.old.facts.library == pair.new.facts.library else " "
    if old.normalized.removeprefix(prefix) != new.normalized.removeprefix(prefix):
        return "normalizer"
    if old.words != new.words:
        swallows = old.added and b"".join(old.words) != b"".join(new.words)
        strips_differently = _stripping(pair.old.facts) != _stripping(pair.new.facts)
        return "added tokens" if swallows and strips_differently else "split"
    return last


def _merges_out_of_order(tokenizer: Tokenizer, text: str) -> bool:
    """Whether a hand-written BPE has that fault, and the text shows it."""
    if not (tokenizer.engine.merge_order and tokenizer.vocabulary):
        return False
    with suppress(NotChecked), skipping_refusal():
        got, due = cuts_of(tokenizer, text)
        return got != due and misordered_word(tokenizer) is not None
    return False


def _same_until_model(old: Facts, new: Facts) -> bool:
    """Whether two tokenizer.json files have the same settings for every stage before the model."""
    if "pre_tokenizer" not in old.stored or old.by_transformers or new.by_transformers:
        return False
    stages = ("added_tokens", "normalizer", "pre_tokenizer")
    same_stages = all(old.stored.get(stage) == new.stored.get(stage, False) for stage in stages)
    return same_stages and old.parses_specials == new.parses_specials


def _stripping(facts: Facts) -> set[tuple[str, str]]:
    """The added tokens that take the whitespace beside them, each with that side."""
    added = facts.stored.get("added_tokens") or ()
    return {(one["content"], key) for one in added for key in ("lstrip", "rstrip") if one.get(key)}


def _stages(tokenizer: Tokenizer, text: str) -> Stages | None:
    trace = tokenizer.trace(text)
    if trace is None:
        return None
    vocabulary = tokenizer.vocabulary
    in_alphabet = tokenizer.facts.bytes_as == "alphabet" and vocabulary and vocabulary.pieces
    words = [
        byte_alphabet.spelling(word.text)
        if in_alphabet
        else word.text.replace(SPACE_MARK, " ").encode()
        for word in trace.words
        if word.method != "added"
    ]
    added = [word.ids[0] for word in trace.words if word.method == "added"]
    return Stages(added, trace.normalized.replace(SPACE_MARK, " "), words)
