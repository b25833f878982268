"""Compares designs of a byte-level BPE, at several sizes, on files that were held out.

A smaller BPE is the first merges of a larger one. So each design is trained once, at the largest
size, and the figures of every other size follow from undoing merges.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from io import BytesIO
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import tokenizers

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.sequences import as_list
from explorer.core.wording import listed, plural
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.loading.recipes.split_rules import KINDS
from explorer.loading.spec import Spec
from explorer.runtime import policy, progress
from explorer.tools.count.count import count_specs
from explorer.tools.design import train as training
from explorer.tools.design.training_text import TrainingText, size_of
from explorer.worker import Task

SIZES = (1000, 2000, 4000, 8000, 16_000, 32_000)
# GPT-2's, for the count of the embedding's parameters.
WIDTH = 768
# A learned token is rare if the training text uses it fewer times than this.
RARE = 10
# No size is under 100, so in "300,500 2,000" only the second comma is within a number.
TYPED_SIZE = re.compile(r"(?:\d\d?|100),\d{3}(?!\d)|[^\s,;]+")


class Design(NamedTuple):
    pattern: str
    digits: str | None
    indentation: str | None

    @property
    def name(self) -> str:
        rules = (f"{key} {getattr(self, key)}" for key in KINDS if getattr(self, key))
        return ", ".join([f"{self.pattern} pattern", *rules])


class Point(NamedTuple):
    """The results of one design at one vocabulary size."""

    design: Design
    size: int
    # Of the held-out text.
    tokens: int
    bytes: int
    # The tokens that merges made, and those of them that the training text seldom or never uses.
    learned: int
    rare: int
    unused: int

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / self.tokens

    @property
    def rare_share(self) -> float:
        return self.rare / max(self.learned, 1)

    def row(self) -> dict[str, Any]:
        figures = ("size", "tokens", "bytes", "bytes_per_token", "rare", "unused")
        return self.design._asdict() | {key: getattr(self, key) for key in figures}


class ReadyMade(NamedTuple):
    """An existing tokenizer, on the same held-out text."""

    name: str
    size: int
    tokens: int
    bytes_per_token: float


class Plan(NamedTuple):
    # In ascending order.
    sizes: list[int]
    # Each design's options, at the largest size.
    designs: dict[Design, training.TrainingOptions]


class Sweep(NamedTuple):
    points: list[Point]
    ready_made: list[ReadyMade]
    # Each design's tokenizer.json, at its largest size.
    largest: dict[Design, str]
    # For the user: what was held out, then which sizes were out of reach.
    notes: list[str]
    # Why a design or a ready-made tokenizer has no figures.
    failures: list[str]

    def table(self, width: int) -> list[tuple[str, ...]]:
        """A heading, a row for each point, and then one for each ready-made tokenizer."""

        def row(name: str, one: Point | ReadyMade, *cost: str) -> tuple[str, ...]:
            figures = f"{one.size:,}", f"{one.tokens:,}", f"{one.bytes_per_token:.3f}"
            return name, *figures, *cost, parameters(one.size, width)

        return [
            ("design", "size", "tokens", "bytes/token", "rare", "unused", "embedding"),
            *(row(p.design.name, p, f"{p.rare_share:.1%}", f"{p.unused:,}") for p in self.points),
            *(row(one.name, one, "", "") for one in self.ready_made),
        ]

    def tokenizer_json(self, point: Point) -> str:
        """The file that training this point alone would write."""
        description = json.loads(self.largest[point.design])
        model = description["model"]
        model["vocab"] = {piece: id_ for piece, id_ in model["vocab"].items() if id_ < point.size}
        model["merges"] = model["merges"][: point.learned]
        return tokenizers.Tokenizer.from_str(json.dumps(description)).to_str()


def legend(width: int) -> str:
    return (
        f"Tokens are of the held-out text. A learned token is rare if the training text uses it "
        f"under {RARE} times, and unused if never. The embedding's parameters are at width "
        f"{width:,}: double them if the output layer is not tied."
    )


def parameters(size: int, width: int) -> str:
    """The parameters of one embedding table, in millions."""
    return f"{size * width / 1e6:,.{1 if size * width >= 1e6 else 2}f}M"


def sizes_in(typed: str) -> list[int]:
    sizes = [size.replace(",", "").replace("_", "") for size in TYPED_SIZE.findall(typed)]
    if wrong := [size for size in sizes if not size.isdecimal() or len(size) > 20]:
        raise ExplorerError(f"{wrong[0]!r} is not a size. Give whole numbers, such as 2000 4000.")
    return list(map(int, sizes))


def plan(
    sizes: int | Iterable[int],
    patterns: str | Iterable[str],
    digits: str | Iterable[str | None] | None,
    indentation: str | Iterable[str | None] | None,
    specials: str | Iterable[str] | None,
) -> Plan:
    """Every combination of the choices, validated. Call this before reading the text."""
    specials = None if specials is None else as_list(specials)
    wanted = sorted({training.settings(size, specials=specials).size for size in as_list(sizes)})
    choices = [as_list([c] if c is None else c) for c in (patterns, digits, indentation)]
    if not (wanted and all(choices)):
        raise ExplorerError("Choose at least one size, pattern, digit rule and indentation rule.")
    designs: dict[Design, training.TrainingOptions] = {}
    for pattern, *rules in product(*choices):
        options = training.settings(wanted[-1], pattern, specials, *rules)
        if options not in designs.values():
            designs[Design(pattern, *map(options.rules.get, KINDS))] = options
        if len(designs) > (most := policy.current().sweep_designs):
            raise ExplorerError(f"That is over the limit of {most} designs. Choose fewer.")
    return Plan(wanted, designs)


def sweep(
    text: TrainingText,
    planned: Plan,
    ready_made: Iterable[Any] = (),
    spec_of: Callable[[Any], Spec] = lambda spec: spec,
) -> Sweep:
    """Trains each design. `ready_made` holds specs, or names that `spec_of` looks up."""
    done = Sweep([], [], {}, [text.about], [])
    for number, (design, options) in enumerate(planned.designs.items()):
        status = f"Training {design.name} ({number + 1} of {len(planned.designs)})"
        progress.report(status, number / len(planned.designs))
        try:
            done.largest[design], points = worker.run(
                Task.TRAIN, _train_and_measure, text, design, options, planned.sizes
            )
        except ExplorerError as error:
            done.failures.append(f"{design.name}: {error}")
            continue
        done.points.extend(points)
        if beyond := [f"{size:,}" for size in planned.sizes if size > points[-1].size]:
            done.notes.append(
                f"{design.name} stops at {plural(points[-1].size, 'token')}, short of "
                f"{listed(beyond)}: no other pair occurs twice in this text."
            )
    if not done.points:
        raise ExplorerError(done.failures[0])
    for source in ready_made:
        try:
            done.ready_made.append(_measure(spec_of(source), text.held_out))
        except ExplorerError as error:
            done.failures.append(f"{getattr(source, 'name', source)} is left out: {error}")
    return done


def _train_and_measure(
    text: TrainingText, design: Design, options: training.TrainingOptions, sizes: Sequence[int]
) -> tuple[str, list[Point]]:
    library, trainer = training.learn(text.seen, options)
    saved = library.to_str()
    halves = training.halves_of(json.loads(saved)["model"])
    lengths = training.lengths_by_merges(training.token_uses(library, text.held_out), halves)

    # The trainer has counted the words, so each distinct one is encoded once.
    uses, model = Counter[int](), library.model
    for word, count in json.loads(trainer.__getstate__())["BpeTrainer"]["words"].items():
        for token in model.tokenize(word):
            uses[token.id] += count

    top, held_out, points = library.get_vocab_size(), size_of(text.held_out), list[Point]()
    floor = top - len(halves)
    for size in sorted({min(size, top) for size in sizes}, reverse=True):
        while top > size:
            training.undo(uses, top := top - 1, halves)
        used = [uses[id_] for id_ in range(floor, size)]
        cost = len(used), sum(count < RARE for count in used), used.count(0)
        points.insert(0, Point(design, size, lengths[len(used)], held_out, *cost))
    return saved, points


def _measure(spec: Spec, texts: list[str]) -> ReadyMade:
    if not (size := worker.run(Task.QUERY, attrgetter("vocab_size"), spec)):
        raise ExplorerError("it does not state the size of its vocabulary.")
    files = [File("text", len(data), partial(BytesIO, data)) for data in map(str.encode, texts)]
    counts = count_specs(files, {spec.name: spec}, Reader(records=False))
    if skipped := counts.attrs["skipped"]:
        raise ExplorerError(skipped[0]["reason"])
    # Text that is lost costs no tokens, which flatters the figure.
    name = spec.name + (" (loses text)" if counts["lossy"].any() else "")
    tokens = int(counts["tokens"].sum())
    return ReadyMade(name, size, tokens, size_of(texts) / tokens)
