"""A model's odds for a text's tokens: how much each one surprised it, and what it would write next.

After `import numpy as`, gpt2 gives ` np` 85%. After one more space, it gives `ids`.
"""

import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from explorer import worker
from explorer.core.errors import ExplorerError, how_to_install
from explorer.core.tokens import Flags, IdRows, Labelled, Remark, Tokenization, readable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.model import files
from explorer.model.causal import Likeliest, Scores, score
from explorer.model.tensors import Floats
from explorer.prompts.heal import Healed, heal_tokens
from explorer.prompts.trainer.id_row import spelling_of
from explorer.runtime import policy
from explorer.worker import Task

# A class asks about the same lesson, and a script for both `predict` and `surprisal`.
_scores = lru_cache(maxsize=32)(partial(worker.run, Task.MODEL, score))


class Choice(NamedTuple):
    """A token that the model might write."""

    id: int
    piece: str
    probability: float
    text: str
    # Whether `text` can be put into a text. A part of a character cannot.
    is_whole: bool


@dataclass(frozen=True)
class Odds:
    tokens: Tokenization
    # The indexes of the tokens that `next` continues, and of the last ones, which the model read.
    sequence: range
    read: range
    scores: Scores
    next: list[Choice]
    # The odds in place of `healing.tail`, among the tokens that start with it. Empty with no tail.
    healing: Healed | None
    healed_next: list[Choice]
    # Sentences to show beside the figures.
    notes: list[str]

    @property
    def bits(self) -> Floats:
        """Each token's surprisal, which is -log2 of its probability. NaN if it was not scored."""
        bits = np.full(len(self.tokens), np.nan, np.float32)
        bits[self.read.start + 1 : self.read.stop] = self.scores.bits
        return bits

    def totals(self, among: Flags | bool = True) -> tuple[float, int]:
        """The bits of the scored tokens, and the bytes of text that those tokens spell."""
        tokens, bits = self.tokens, self.bits
        scored = ~np.isnan(bits) & among
        bridged = scored[tokens.ends.searchsorted(tokens.bridged, "right")]
        size = (tokens.ends - tokens.starts)[scored].sum() - bridged.sum()
        return float(bits[scored].sum(dtype=float)), int(size)

    def bits_per_byte(self, among: Flags | bool = True) -> float | None:
        bits, size = self.totals(among)
        return bits / size if size else None

    @property
    def healing_changes_ending(self) -> bool:
        """Whether the model, given back the tail, would write another token than the last."""
        choices = self.healed_next
        return bool(self.healing and choices and [choices[0].id] != self.healing.removed)


def checkpoint_of(tokenizer: Tokenizer) -> Path | str:
    """Where the model is, if it can be asked."""
    if why := files.why_no_model(tokenizer.facts):
        raise ExplorerError(f"{tokenizer.name} cannot be asked for odds. {why}")
    if not files.has_torch():
        advice = f"{how_to_install('model')} (in this project's folder: make model)"
        raise ExplorerError(f"Asking a model needs PyTorch. {advice}")
    assert tokenizer.facts.checkpoint
    return tokenizer.facts.checkpoint


def odds_of(
    spec: Spec,
    tokens: Tokenization,
    top: int,
    download: bool = False,
    in_turn: Callable[[Callable[[], Scores]], Scores] = operator.call,
) -> Odds:
    """Gives the model exactly these ids, or the part of them that the notes name.

    `in_turn` runs the forward pass, for which the page has a queue.
    """
    checkpoint = worker.run(Task.QUERY, checkpoint_of, spec)
    sequence, notes = _sequence(tokens)
    if not sequence:
        raise ExplorerError("There are no tokens for the model to continue. Give it some text.")
    model = downloaded(checkpoint) if download else files.model_files(checkpoint)
    ending = _part(tokens, sequence[-policy.current().model_tokens :])
    healing, bos = worker.run(Task.QUERY, _healing_and_bos, spec, ending)
    back, candidates = (len(healing.removed), tuple(healing.candidates)) if healing else (0, ())
    scores = in_turn(partial(_scores, model, tuple(ending.ids.tolist()), top, back, candidates))

    read = sequence[-len(scores.bits) - 1 :]
    if read != sequence:
        notes.append(f"The model reads at most {len(read):,} tokens here.")
    if len(read) < len(tokens):
        notes.append(f"It read only tokens {read[0] + 1:,} to {read.stop:,} of {len(tokens):,}.")
    if bos and tokens.ids[sequence[: len(bos)]].tolist() != bos:
        notes.append("The ids lack the start token (BOS) that this model expects.")
    if tokens.lossy:
        notes.append("The tokenizer loses text, which makes its bits per byte unfair to compare.")
    following, healed = choices_of(spec, scores.next), choices_of(spec, scores.healed)
    return Odds(tokens, sequence, read, scores, following, healing, healed, notes)


def choices_of(spec: Spec, likeliest: Likeliest) -> list[Choice]:
    return worker.run(Task.QUERY, _choices, spec, likeliest) if likeliest else []


def _choices(tokenizer: Tokenizer, likeliest: Likeliest) -> list[Choice]:
    choices = []
    for id_, probability in likeliest.items():
        piece, data = "", b""  # A model may have more rows than its tokenizer has tokens.
        if tokenizer.has(id_):
            piece, data = tokenizer.engine.piece(id_), spelling_of(tokenizer, id_)[0]
        text = readable(data)
        choices.append(Choice(id_, piece, probability, text, text.encode() == data != b""))
    return choices


def downloaded(checkpoint: Path | str) -> files.ModelFiles:
    try:
        return files.model_files(checkpoint)
    except files.NotDownloaded:
        download = files.ModelDownload(str(checkpoint))
    size = policy.describe_size(download.size)
    print(f"Downloading {size}: the model of {checkpoint}", file=sys.stderr)
    download.fetch()
    return files.model_files(checkpoint)


def _sequence(tokens: Tokenization) -> tuple[range, list[str]]:
    """The indexes of the one sequence that would reach a model, and why that is not all."""
    stop, notes = len(tokens), []
    breaks = np.flatnonzero(tokens.starts[1:] > tokens.ends[:-1])
    if isinstance(tokens, IdRows) and len(breaks):
        stop, notes = int(breaks[0]) + 1, ["Each row is a sequence, and the first is scored."]
    if isinstance(tokens, Labelled) and tokens.limit is not None and tokens.limit < stop:
        stop, notes = tokens.limit, [*notes, "What is cut off never reaches the model."]
    fillers = {at for at, remark in tokens.remarks.items() if remark != Remark.NOT_IN_VOCABULARY}
    first = next((at for at in range(stop) if at not in fillers), stop)
    last = next((at for at in reversed(range(stop)) if at not in fillers), -1)
    if (first, last) != (0, stop - 1):
        notes.append("Padding and -100 are left out.")
    return range(first, last + 1), notes


def _part(tokens: Tokenization, indexes: range) -> Tokenization:
    """These tokens, at their own offsets in a source that ends with them."""
    end = len(tokens.source) if indexes.stop == len(tokens) else tokens.ends.item(indexes[-1])
    return tokens.part(slice(indexes.start, indexes.stop), 0, end)


def _healing_and_bos(tokenizer: Tokenizer, tokens: Tokenization) -> tuple[Healed | None, list[int]]:
    healing = heal_tokens(tokenizer, tokens) if tokenizer.vocabulary else None
    # Not `wrapping()`, which also has a BOS that is only named, and that the model never needed.
    before, _ = tokenizer.facts.wrapping or ((), ())
    return healing, list(before)


def percent(probability: float) -> str:
    """Two digits, as in 85% or 0.42%. Rounding never makes it certain or impossible."""
    if not 0.0001 <= probability < 0.995:
        return ">99%" if probability > 0.5 else "<0.01%"
    return f"{100 * probability:.2g}%"
