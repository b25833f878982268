"""The public Python interface. Wherever it takes a tokenizer, it takes anything `load` does.

pandas and the page are slow to import, so only the functions that need them import them.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from explorer.checks import all_checks
from explorer.core.errors import ExplorerError as ExplorerError
from explorer.core.errors import whole_number
from explorer.core.findings import Finding as Finding
from explorer.core.findings import Report as Report
from explorer.core.sequences import as_list
from explorer.core.tokens import Kind as Kind
from explorer.core.tokens import Tokenization as Tokenization
from explorer.corpus.files import Paths
from explorer.corpus.reader import Reader
from explorer.drawing.view import View as View
from explorer.engines.tokenizer import SpecialsMode
from explorer.engines.tokenizer import Tokenizer as Tokenizer
from explorer.loading.build import TokenizerLike as TokenizerLike
from explorer.loading.build import load as load
from explorer.loading.build import spec_for
from explorer.model.judge import NO_GROUP
from explorer.model.neighbours import id_of_token, nearest
from explorer.model.reading import weights_of
from explorer.prompts import heal as healing
from explorer.prompts.heal import Healed as Healed
from explorer.prompts.prompt import Prompt as Prompt
from explorer.prompts.trainer.examples import Template
from explorer.runtime.progress import progress_bar
from explorer.runtime.writing import Place
from explorer.tools import compare as comparing
from explorer.tools import diff as diffs
from explorer.tools import explain as explanations
from explorer.tools.chat import chat as chat
from explorer.tools.compare.user_data import texts_and_chats
from explorer.tools.count.count import count as count
from explorer.tools.design import conversion
from explorer.tools.design import extend as extending
from explorer.tools.design import sweep as sweeping
from explorer.tools.design import train as training
from explorer.tools.design.training_text import TrainingText
from explorer.tools.diff import Divergence as Divergence
from explorer.tools.diff import Region as Region
from explorer.tools.diff import find_divergence
from explorer.tools.document import TextOrTokens, tokens_of
from explorer.tools.explain import Explanation as Explanation
from explorer.tools.odds import Odds, odds_of
from explorer.tools.split import pieces
from explorer.tools.vocabulary_search import listing

if TYPE_CHECKING:
    import pandas as pd

    from explorer.tools.audit.results import AuditFrame

TrainingReport = TypeVar("TrainingReport", bound=training.Trained | extending.Extension)


class TrainedTokenizer(Tokenizer, Generic[TrainingReport]):
    """A tokenizer, with the report of its training and the files that were skipped."""

    def __init__(self, tokenizer: Tokenizer, report: TrainingReport, skipped: list[str]) -> None:
        super().__init__(tokenizer.name, tokenizer.engine)
        self.report, self.skipped = report, skipped

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def check(
    tok: TokenizerLike, text: str | None = None, bos_eos: bool = False, weights: bool | None = None
) -> Report:
    """A list of findings about the tokenizer, and about the text or else a small sample.

    Weights in a local folder are checked too. `weights=True` downloads a Hub model's embedding.
    """
    return all_checks.check(load(tok), text, bos_eos, weights)


def audit(
    data: Any,
    tok: TokenizerLike | None = None,
    max_length: int | None = None,
    template: Template = None,
    *,
    strict: bool = False,
    ignore: str | Sequence[str] = (),
    keep: Place | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    jobs: int | None = None,
    scheduler: str | None = None,
    dtype: Any = None,
    all_text: bool = False,
    progress: bool | None = None,
) -> "AuditFrame":
    """Checks a data set before training, and gives one row for each record.

    `data` is a transformers or TRL trainer, which brings its tokenizer and gets a progress bar;
    or paths; or any iterable of records or batches. The frame prints as `frame.report`.
    `frame.attrs` has the "summary", what was "skipped", and the checks that are "broken".
    `data` may also be token shards or a flat array of ids, and a record is then a document. `dtype`
    is for a shard with no header, and `all_text` encodes all of it again, and not a sample.
    An audit that does not pass also issues a warning, so that a script cannot miss it.
    """
    from explorer.tools.audit.data_set import Options, audit_data, require_records
    from explorer.tools.audit.live_trainer import is_trainer

    of_files = keep, include, exclude, encoding
    options = Options(
        max_length, template, strict, as_list(ignore), *of_files, jobs, scheduler, dtype, all_text
    )
    with progress_bar(is_trainer(data) if progress is None else progress):
        frame = audit_data(data, tok, options)
    require_records(frame)
    if why := frame.attrs["summary"].get("keep_error"):
        error = ExplorerError(why)
        error.add_note(repr(frame))
        raise error
    if not frame.report.ok:
        warnings.warn(frame.report.verdict(), stacklevel=2)
    return frame


def show(
    tokenizers: TokenizerLike | Iterable[TokenizerLike] | Mapping[str, TokenizerLike],
    text: str,
    specials: SpecialsMode = None,
    bos_eos: bool = False,
    *,
    ids: bool = False,
) -> View:
    """The text under each tokenizer, side by side: to see in a notebook, or to `save`.

    A dict gives the columns their names. `ids=True` puts each id under its token.
    """
    given = dict(tokenizers) if isinstance(tokenizers, Mapping) else {}
    results: dict[str, Tokenization] = {}
    failures = []
    for name, source in given.items() or (("", one) for one in as_list(tokenizers)):
        try:
            tokenizer = load(source)
            tokens = tokenizer.tokenize(text, specials, bos_eos)
            results[_unused(str(name) or tokenizer.name, results)] = tokens
        except ExplorerError as error:
            failures.append(str(error))
    if not results:
        raise ExplorerError(failures[0] if failures else 'Name a tokenizer, such as "gpt2".')
    notes = [f"A tokenizer is left out. {failure}" for failure in failures]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return View(results, notes, ids=ids)


def _unused(name: str, taken: Mapping[str, object]) -> str:
    return f"{name} ({len(taken) + 1})" if name in taken else name


def diff(a: TokenizerLike, b: TokenizerLike, text: str) -> list[Region]:
    """The regions, in bytes, where two tokenizers cut the text differently."""
    results: dict[str, Tokenization] = {}
    for tokenizer in map(load, (a, b)):
        results[_unused(tokenizer.name, results)] = tokenizer.tokenize(text)
    return diffs.Regions(results)


def diff_texts(
    tok: TokenizerLike, a: TextOrTokens, b: TextOrTokens, bos_eos: bool = False
) -> Divergence:
    """Where the tokens of two texts first differ, and why. Either may be a `Prompt`, or ids."""
    tokenizer = load(tok)
    return find_divergence(tokens_of(tokenizer, a, bos_eos), tokens_of(tokenizer, b, bos_eos))


def explain(tok: TokenizerLike, text: str) -> Explanation:
    """The stages and steps from the text to its ids."""
    return explanations.explain(load(tok), text)


def compare(
    old: TokenizerLike,
    new: TokenizerLike,
    paths: Paths | None = None,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> Report:
    """Findings about how `new` differs from `old`. The texts and chats in `paths` are tried too."""
    own = texts_and_chats(paths, include, exclude, encoding, field)
    return comparing.compare(load(old), load(new), own)


def heal(tok: TokenizerLike, prompt: str) -> Healed:
    """The prompt backed up to where no token could span its end, and the tokens that could."""
    return healing.heal(load(tok), prompt)


def split(tok: TokenizerLike, text: str, max_tokens: int, overlap: int = 0) -> list[str]:
    """The text in pieces of at most `max_tokens` each. With no overlap, they join to the text."""
    return [piece.text for piece in pieces(load(tok), text, max_tokens, overlap)]


def vocabulary(
    tok: TokenizerLike, search: str | None = None, pattern: str | None = None
) -> "pd.DataFrame":
    """A row for each token whose text holds `search`, in either case, and matches `pattern`."""
    return _frame(listing(load(tok), search, pattern), columns=["id", "piece", "text", "kind"])


def embeddings(tok: TokenizerLike) -> "pd.DataFrame":
    """A row for each token: its distance from the model's untrained group, and its state.

    For a Hub model this downloads the embedding.
    """
    tokenizer = load(tok)
    with progress_bar(True):
        weights = weights_of(tokenizer, download=True)
    if weights.group is None:
        warnings.warn(NO_GROUP, stacklevel=2)
    ids = weights.ids
    pieces = list(map(tokenizer.engine.piece, ids.tolist()))
    states = weights.states[ids]
    return _frame({"id": ids, "piece": pieces, "distance": weights.distances[ids], "state": states})


def neighbours(tok: TokenizerLike, token: str | int, n: int = 10) -> "pd.DataFrame":
    """The `n` tokens whose embeddings are most like that of a token, given by its text or id.

    For a Hub model this downloads the embedding.
    """
    n, tokenizer = whole_number("n", n), load(tok)
    id_ = id_of_token(tokenizer, token)
    with progress_bar(True):
        found = nearest(weights_of(tokenizer, download=True), id_, n)
    rows = [(other, tokenizer.engine.piece(other), similarity) for other, similarity in found]
    return _frame(rows, columns=["id", "piece", "similarity"])


def predict(
    tok: TokenizerLike,
    text: TextOrTokens,
    top: int = 10,
    *,
    bos_eos: bool = False,
    heal: bool = False,
) -> "pd.DataFrame":
    """The model's `top` next tokens, likeliest first. `text` may be a `Prompt`, or ids.

    With `heal`, they are the tokens that would replace the tail which `explorer.heal` takes off.
    This needs PyTorch, and downloads a Hub model.
    """
    odds = _odds(tok, text, whole_number("top", top), bos_eos)
    is_healed = heal and odds.healing and odds.healing.tail
    if is_healed and not odds.healed_next:
        raise ExplorerError("Healing takes off the whole text. Give more text before its ending.")
    rows = [(c.id, c.piece, c.probability) for c in (odds.healed_next if is_healed else odds.next)]
    return _frame(rows, columns=["id", "piece", "probability"])


def surprisal(tok: TokenizerLike, text: TextOrTokens, *, bos_eos: bool = False) -> "pd.DataFrame":
    """A row for each token, with the bits that it cost the model: NaN if nothing came before it.

    `frame.attrs` has the "bits_per_byte". This needs PyTorch, and downloads a Hub model.
    """
    odds = _odds(tok, text, 10, bos_eos)
    frame = odds.tokens.to_frame().drop(columns="kind").assign(bits=odds.bits.astype(float))
    frame.attrs["bits_per_byte"] = odds.bits_per_byte()
    return frame


def _odds(tok: TokenizerLike, text: TextOrTokens, top: int, bos_eos: bool) -> Odds:
    tokenizer = load(tok)
    tokens = tokens_of(tokenizer, text, bos_eos)
    with progress_bar(True):
        odds = odds_of(spec_for(tokenizer), tokens, top, download=True)
    if odds.notes:
        warnings.warn(" ".join(odds.notes), stacklevel=3)
    return odds


def train(
    paths: Paths,
    size: int = 1000,
    pattern: str = "cl100k",
    specials: str | Iterable[str] | None = None,
    digits: str | None = None,
    *,
    indentation: str | None = None,
    held_out: Paths | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> TrainedTokenizer[training.Trained]:
    """Train a byte-level BPE of `size` tokens on files, folders or corpora."""
    chosen = training.settings(size, pattern, specials, digits, indentation)
    text = TrainingText.of_paths(paths, held_out, include, exclude, Reader(encoding, field))
    done = training.in_worker(text, chosen)
    tokenizer = conversion.load_files(f"trained-{done.size}", {"tokenizer.json": done.json})
    return TrainedTokenizer(tokenizer, done, text.skipped)


def sweep(
    paths: Paths | None,
    sizes: int | Iterable[int] = sweeping.SIZES,
    patterns: str | Iterable[str] = "cl100k",
    digits: str | Iterable[str | None] | None = None,
    indentation: str | Iterable[str | None] | None = None,
    held_out: Paths | None = None,
    specials: str | Iterable[str] | None = None,
    *,
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> "pd.DataFrame":
    """A row for each design and size of a byte-level BPE, measured on files that were held out.

    Those are `held_out`, or else a tenth of the files. `rare` counts the learned tokens that the
    training text uses under 10 times. `frame.attrs` has the "ready_made" `tokenizers` on the same
    files, "notes", and what was "skipped". With `paths=None`, it trains on the samples.
    """
    planned = sweeping.plan(sizes, patterns, digits, indentation, specials)
    reader = Reader(encoding, field)
    text = TrainingText.of_paths(paths, held_out, include, exclude, reader, whole=True)
    specs = map(spec_for, as_list(tokenizers))
    done = sweeping.sweep(text, planned, list(specs))
    for warning in (*done.notes[1:], *done.failures):
        warnings.warn(warning, stacklevel=2)
    # As objects, the rule None stays None in every version of pandas.
    frame = _frame([point.row() for point in done.points])
    for key in ("digits", "indentation"):
        frame[key] = frame[key].astype(object).where(frame[key].notna(), None)
    ready_made = [one._asdict() for one in done.ready_made]
    frame.attrs = {"ready_made": ready_made, "notes": done.notes, "skipped": text.skipped}
    return frame


def extend(
    base: TokenizerLike,
    paths: Paths,
    add: int = 1000,
    *,
    held_out: Paths | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    field: str | Sequence[str] | None = None,
) -> TrainedTokenizer[extending.Extension]:
    """Continue a byte-level BPE's training for `add` more tokens. Old ids keep their meaning."""
    extending.require_count(add)
    start = extending.base_of(load(base))
    text = TrainingText.of_paths(paths, held_out, include, exclude, Reader(encoding, field))
    done = extending.in_worker(start, text, add)
    return TrainedTokenizer(conversion.load_files(done.name, done.files), done, text.skipped)


def launch(
    tokenizers: TokenizerLike | Iterable[TokenizerLike] = (),
    *,
    port: int | None = None,
    block: bool | None = None,
    lessons: Place | None = None,
) -> str:
    """Open the page, and return its address. It blocks in a script, and not in a notebook.

    `lessons` is a folder with a .toml file for each lesson of your own.
    """
    from explorer.web.launch import serve

    return serve(as_list(tokenizers), port, block, lessons)


def _frame(data: Any, columns: list[str] | None = None) -> "pd.DataFrame":
    from explorer.core.frames import Frame

    return Frame(data, columns=columns)
