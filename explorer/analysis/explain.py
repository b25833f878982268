"""How a text became its tokens, step by step."""

from dataclasses import dataclass

from explorer import policy
from explorer.engines.steps import Word
from explorer.engines.tokenizer import SpecialsMode, Tokenizer

UNKNOWABLE = "The steps happen inside {}, where the explorer cannot see them."
UNFAITHFUL = "Replaying the steps does not give the library's ids here, so they are not shown."


@dataclass(frozen=True)
class Explanation:
    """The stages: normalizer, pre-tokenizer and model (`words`), and post-processor."""

    text: str
    normalized: str | None
    words: list[Word]
    # What the post-processor would put before and after, as pieces. They are not in `ids`.
    before: list[str]
    after: list[str]
    # What replaying the steps gives. Where there are no steps, the tokenizer's own ids.
    ids: list[int]
    # Why there are no steps, if there are none.
    unknowable: str | None = None


def explain(tokenizer: Tokenizer, text: str, specials: SpecialsMode = None) -> Explanation:
    result, limit = tokenizer.tokenize(text, specials), policy.current().explain_bytes
    policy.require_size("The text to explain", len(result.source), limit, "Give a line or two.")
    ids = result.ids.tolist()
    before, after = ([tokenizer.engine.piece(n) for n in part] for part in tokenizer.wrapping())
    trace = tokenizer.trace(text, specials)
    if trace is None:
        inside = tokenizer.facts.library if tokenizer.vocabulary else "your own class"
        return Explanation(text, None, [], before, after, ids, UNKNOWABLE.format(inside))
    replayed = [id_ for word in trace.words for id_ in word.ids]
    if replayed != ids:
        return Explanation(text, trace.normalized, [], before, after, ids, UNFAITHFUL)
    return Explanation(text, trace.normalized, trace.words, before, after, replayed)
