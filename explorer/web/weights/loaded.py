"""The weights that each visitor has loaded, and whether a folder's are those of a tokenizer."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import readable
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.model.checkpoint import EmbeddingTensors, NoWeights
from explorer.model.judge import Weights, seeds_of
from explorer.model.reading import judged, matrices_at
from explorer.model.tensors import Matrix
from explorer.runtime import policy
from explorer.web.backend.uploads import Upload, store
from explorer.web.backend.visitors import Kept, Visitor
from explorer.worker import Task

BYTES_A_TOKEN = 16
# By the tokenizer's files, whatever its chat template.
LOADED = Kept[dict[Spec, Weights]](
    lambda held: sum(BYTES_A_TOKEN * len(weights.evidence) for weights in held.values())
)
# The share of ids that may differ, since a fine-tuner renames a few spare tokens.
RENAMED = 0.01
# Models pad their embedding: by up to this share of the vocabulary, or up to these few rows.
PADDING, PADDING_ROWS = 0.05, 128
FIX = "Add that model's folder with + your own, and choose it under Tokenizer."


def of(visitor: Visitor, spec: Spec) -> Weights | None:
    return (LOADED.get(visitor) or {}).get(spec.unedited)


def or_from_folder(visitor: Visitor, name: str) -> Weights | None:
    """The loaded weights. Those in a folder that was named at the launch are read unasked."""
    spec = visitor.spec(name)
    is_local = (spec.base or spec).source in ("path", "object", "code")
    if (weights := of(visitor, spec)) is None and is_local:
        facts = visitor.facts(name)
        with suppress(NoWeights):
            return load(visitor, spec, matrices_at(facts.checkpoint, facts.size or 0, False))
    return weights


def at_hand(visitor: Visitor, name: str) -> Weights | None:
    """A tokenizer's weights, or None if it has none or they cannot be read. The panel says why."""
    with suppress(ExplorerError):
        return or_from_folder(visitor, name)
    return None


def _uploads(visitor: Visitor, weights: Weights) -> set[Path]:
    """The files of these weights that the visitor uploaded. An adapter's base was downloaded."""
    return {path for matrix in weights.matrices for path in matrix.paths if path in visitor.stored}


def load(visitor: Visitor, spec: Spec, matrices: list[Matrix]) -> Weights:
    """Judges these embeddings, and keeps them as the tokenizer's."""
    weights = judged(matrices, worker.run(Task.QUERY, seeds_of, spec))
    # In public a visitor keeps one upload, which leaves room for those of others.
    replaces_all = policy.current().public and bool(_uploads(visitor, weights))
    with visitor.lock:
        held = dict(LOADED.get(visitor) or {})
        for key, earlier in list(held.items()):
            for path in _uploads(visitor, earlier) if replaces_all or key == spec.unedited else ():
                visitor.delete(path)
                del held[key]
        LOADED.set(visitor, held | {spec.unedited: weights})
    return weights


def require_match(
    visitor: Visitor, name: str, files: Sequence[Upload], excerpt: EmbeddingTensors
) -> bool:
    """Refuses another tokenizer's weights. `files` are those of the tokenizer beside them.

    Returns whether the tokenizers were compared. If not, only the number of rows was checked.
    """
    spec = visitor.spec(name)
    if theirs := _tokens_in(visitor, files):
        ours = worker.run(Task.QUERY, _tokens, spec)
        shared = sorted(ours.keys() & theirs.keys())
        differing = [id_ for id_ in shared if ours[id_] != theirs[id_]]
        if len(differing) > RENAMED * len(shared):
            there, here = (repr(readable(tokens[differing[0]])) for tokens in (theirs, ours))
            raise ExplorerError(
                f"Those weights are not for {name}: id {differing[0]} is {there} in the folder's "
                f"tokenizer, and {here} in {name}. {FIX}"
            )
        return True
    size = visitor.facts(name).size or 0
    # An adapter's tensors may hold only a few rows.
    rows = size if excerpt.adapter_config else excerpt.tensors[0].shape[0]
    if abs(rows - size) > max(PADDING * size, PADDING_ROWS):
        raise ExplorerError(
            f"Those weights are not for {name}: they have {rows:,} rows, and it has {size:,} "
            f"tokens. {FIX}"
        )
    return False


def _tokens(tokenizer: Tokenizer) -> dict[int, bytes]:
    return tokenizer.required_vocabulary().ordinary()


def _tokens_in(visitor: Visitor, files: Sequence[Upload]) -> dict[int, bytes]:
    """The tokens of the tokenizer in these files, or none if it does not load."""
    path = store(visitor, files, policy.current().tokenizer_bytes)
    spec = Spec("upload", str(path), "the folder's tokenizer")
    try:
        with suppress(ExplorerError):
            return worker.run(Task.QUERY, _tokens, spec) if files else {}
        return {}
    finally:
        worker.stop(spec)
        visitor.delete(path)
