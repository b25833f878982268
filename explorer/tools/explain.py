"""How a text became its tokens, step by step."""

import html
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.core.invisible import quoted
from explorer.core.wording import plural
from explorer.engines.steps import Word
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.runtime import policy

NOTEBOOK_LINES = 30
UNKNOWABLE = "The steps happen inside {}, where the explorer cannot see them."
UNFAITHFUL = "Replaying the steps does not give the library's ids here, so they are not shown."


@dataclass(frozen=True, repr=False)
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

    def lines(self) -> Iterator[str]:
        """The steps as plain text, a line for each."""
        if self.unknowable:
            yield self.unknowable
        else:
            changed = self.normalized != self.text
            yield f"normalizer: {quoted(self.normalized or '', 200) if changed else 'no change'}"
            yield f"pre-tokenizer: {'│'.join(word.text for word in self.words)}"
        for word in self.words:
            yield from _word_lines(word)
        wrapped = " ".join([*self.before, "…", *self.after])
        effect = "adds nothing" if wrapped == "…" else f"{wrapped}, with BOS and EOS on"
        yield f"post-processor: {effect}"
        yield f"ids: {' '.join(map(str, self.ids))}"

    def __repr__(self) -> str:
        counts = f"{plural(len(self.words), 'word')}, {plural(len(self.ids), 'id')}"
        return f"<Explanation of {quoted(self.text)}: {counts}>"

    def _repr_html_(self) -> str:
        lines = list(self.lines())
        if len(lines) > NOTEBOOK_LINES:
            left_out = f"… {len(lines) - NOTEBOOK_LINES:,} more: see lines()"
            lines[NOTEBOOK_LINES - 2 : -2] = [left_out]
        text = "\n".join(line if len(line) <= 200 else line[:200] + "…" for line in lines)
        return f"<pre>{html.escape(text)}</pre>"


def _word_lines(word: Word) -> Iterator[str]:
    yield f"model: {quoted(word.text)} gives {' '.join(map(str, word.ids))}"
    if word.method in ("added", "lookup"):
        yield "  matched whole"
    for old, new in word.fallbacks.items():
        yield f"  {quoted(old)} falls back to {' '.join(new)}"
    unit = "sweep" if word.method == "sweeps" else "rank"
    for merge in word.merges:
        yield f"  {unit} {merge.rank}: {quoted(merge.piece)}"
    for match in word.matches:
        yield f"  longest match: {match.piece or 'none'}, after {len(match.tried)} longer tries"
    for split in word.splits:
        yield f"  score {split.score:.2f}: {'│'.join(split.pieces)}"


def explain(tokenizer: Tokenizer, text: str, specials: SpecialsMode = None) -> Explanation:
    result, limit = tokenizer.tokenize(text, specials), policy.current().explain_bytes
    policy.require_size("The text to explain", len(result.source), limit, "Give a line or two.")
    ids = result.ids.tolist()
    before, after = ([tokenizer.engine.piece(n) for n in part] for part in tokenizer.wrapping())
    trace = tokenizer.trace(text, specials)
    if trace is None:
        why = UNKNOWABLE.format(tokenizer.facts.library)
        return Explanation(text, None, [], before, after, ids, why)
    replayed = [id_ for word in trace.words for id_ in word.ids]
    if replayed != ids:
        return Explanation(text, trace.normalized, [], before, after, ids, UNFAITHFUL)
    return Explanation(text, trace.normalized, trace.words, before, after, replayed)
