"""Checks of a model's embedding against its tokenizer."""

from collections.abc import Iterator

import numpy as np

from explorer.checks.registry import PARSED, REGISTRY, Fault, skipping_refusal
from explorer.core.errors import ExplorerError
from explorer.core.findings import NotChecked, Report
from explorer.core.tokens import Ints
from explorer.core.wording import plural
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.config_files import INPUT_ONLY_ROWS
from explorer.model.checkpoint import NoWeights
from explorer.model.judge import NO_GROUP, TRAIN_THE_ROWS, Evidence, Weights, named, with_evidence
from explorer.model.reading import weights_of
from explorer.prompts.chat.probe_chats import PROBES
from explorer.prompts.chat.rendered_chat import format_for

CHECKS = REGISTRY["weights"]
MOST_SPANS = 20


def run(
    report: Report, tokenizer: Tokenizer, text: str | None, weights: Weights | bool | None = None
) -> None:
    """Adds these checks to a report. `text` is the user's own, if there is one.

    `weights` is None to read those in a local folder, True to download too, and False for none.
    """
    try:
        if weights is False:
            raise NoWeights("The weights were not asked for.")
        found = weights if isinstance(weights, Weights) else weights_of(tokenizer, bool(weights))
    except ExplorerError as error:
        facts = tokenizer.facts
        has_model = facts.model_size is not None or isinstance(facts.checkpoint, str)
        for code in CHECKS:
            if weights or not isinstance(error, NoWeights):
                report.could_not_run(code, str(error))
            else:
                report.skip(code, str(error), applies=has_model)
    else:
        CHECKS.run(report, tokenizer, found, text)


def _fault(tokenizer: Tokenizer, ids: Ints, message: str, fix: str = "") -> Fault:
    spellings = tokenizer.vocabulary.spellings if tokenizer.vocabulary else {}
    example = spellings.get(int(ids[0]), b"") if len(ids) else b""
    return Fault(message, fix, example=example.decode(errors="replace"), opens=PARSED)


@CHECKS.add(
    "error",
    "Resize the embedding, and train the new rows.",
    passes="The embedding has a row for every id that the tokenizer or config.json needs.",
)
def embedding_size_mismatch(
    tokenizer: Tokenizer, weights: Weights, text: str | None
) -> Iterator[Fault]:
    """An embedding has fewer rows than the tokenizer or `config.json` needs. More are normal."""
    spare = INPUT_ONLY_ROWS.get(tokenizer.facts.stored.get("model_type") or "", 0)
    inputs, outputs = weights.matrices[0], weights.matrices[-1]
    smallest = outputs if outputs.rows + spare < inputs.rows else inputs
    stated = (tokenizer.facts.model_size or 0) - spare
    beyond = weights.ids[weights.ids >= smallest.rows]
    faults = []
    if stated > min(inputs.rows, outputs.rows):
        faults.append(f"config.json says vocab_size is {stated:,}, so the model will not load.")
    if len(beyond):
        faults.append(f"The model fails on the ids beyond that: {named(tokenizer, beyond)}.")
    if faults:
        message = " ".join([f"{smallest.tensor.name} has {smallest.rows:,} rows.", *faults])
        fix = (
            f"Load the model with vocab_size={smallest.rows}, call model.resize_token_embeddings"
            f"({max(stated, tokenizer.vocab_size or 0)}), train the new rows and save it again."
        )
        yield _fault(tokenizer, beyond, message, fix)


@CHECKS.add(
    "error",
    "Go back to an earlier checkpoint, or train those rows.",
    passes="No row of the embedding holds NaN or infinity.",
)
def invalid_embedding(tokenizer: Tokenizer, weights: Weights, text: str | None) -> Iterator[Fault]:
    """A row of the embedding holds NaN or infinity."""
    both = np.stack([weights.evidence, weights.output_evidence])
    if len(ids := np.flatnonzero((both == Evidence.NOT_FINITE).any(0))):
        message = (
            f"NaN or infinity is in the embedding's rows for {plural(len(ids), 'id')}: "
            f"{named(tokenizer, ids)}. One such row can make the loss and every output NaN."
        )
        fix = f"If training diverged, go back to an earlier checkpoint. Otherwise: {TRAIN_THE_ROWS}"
        yield _fault(tokenizer, ids, message, fix)


@CHECKS.add(
    "error",
    TRAIN_THE_ROWS,
    passes="The template, the stop ids and your text use no token that looks untrained.",
)
def untrained_token(tokenizer: Tokenizer, weights: Weights, text: str | None) -> Iterator[Fault]:
    """A `never` token is written by the template, is a stop id, or is in the text that you give."""
    written = _template_ids(tokenizer)
    stops = np.array([id_ for id_ in tokenizer.facts.stop_ids if tokenizer.has(id_)], np.int64)
    if len(ids := written[weights.never(written)]):
        seen = with_evidence(tokenizer, weights, ids)
        yield _fault(tokenizer, ids, f"The chat template writes {seen}")
    stops = np.setdiff1d(stops, ids)
    if len(ids := stops[weights.never(stops, as_output=True)]):
        seen = with_evidence(tokenizer, weights, ids, as_output=True)
        yield _fault(tokenizer, ids, f"Generation is to stop at {seen} It may never write it.")
    if text is not None:
        yield from _in_text(tokenizer, weights, text)
    if weights.group is None:
        raise NotChecked(NO_GROUP)


def _in_text(tokenizer: Tokenizer, weights: Weights, text: str) -> Iterator[Fault]:
    tokens = tokenizer.tokenize(text)
    if len(places := np.flatnonzero(weights.never(tokens.ids))):
        ids, spans = np.unique(tokens.ids[places]), tokens.spans(places[:MOST_SPANS])
        message = f"The text has {with_evidence(tokenizer, weights, ids)}"
        fix = f"Write the text without it, or teach it to the model. {TRAIN_THE_ROWS}"
        example = tokens.source[slice(*spans[0])].decode(errors="replace")
        yield Fault(message, fix, example=example, spans=spans)


def _template_ids(tokenizer: Tokenizer) -> Ints:
    """The ids that a template adds to the probe chats, and the markers named in any branch."""
    facts, marked = tokenizer.facts, tokenizer.facts.marked(tokenizer.vocabulary)
    tags = special_names.POSSIBLE.findall(facts.template_source)
    ids = {marked[name] for name in tags if name in marked}
    for probe in PROBES.values() if facts.has_chat_format else ():
        with skipping_refusal():  # `template-error` reports a chat that is refused.
            said = " ".join(str(message["content"]) for message in probe.messages)
            format_ = format_for(tokenizer, None, probe.tools is not None)
            rendered = format_.tokens(format_.render(probe)).ids.tolist()
            ids |= set(rendered).difference(tokenizer.tokenize(said, "parse").ids.tolist())
    return np.array(sorted(ids), np.int64)
