"""The weights that each visitor has loaded."""

from contextlib import suppress
from pathlib import Path

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.engines.engine import Facts
from explorer.loading.spec import Spec
from explorer.model.checkpoint import NoWeights
from explorer.model.judge import Weights
from explorer.model.reading import judged, matrices_at
from explorer.model.tensors import Matrix
from explorer.model.untrained_group import seeds_of
from explorer.runtime import policy
from explorer.web.backend.visitors import Kept, Visitor
from explorer.worker import Task

BYTES_A_TOKEN = 16
# By the tokenizer's files, whatever its chat template.
LOADED = Kept[dict[tuple[str, ...], Weights]](
    lambda held: sum(BYTES_A_TOKEN * len(weights.evidence) for weights in held.values())
)


def _key(spec: Spec) -> tuple[str, ...]:
    return spec.source, spec.location, spec.member, (spec.base or spec).edition


def of(visitor: Visitor, spec: Spec) -> Weights | None:
    return (LOADED.get(visitor) or {}).get(_key(spec))


def facts_of(visitor: Visitor, name: str) -> Facts:
    return visitor.loading(visitor.spec(name)).result().facts


def or_from_folder(visitor: Visitor, name: str) -> Weights | None:
    """The loaded weights. Those in a folder that was named at the launch are read unasked."""
    spec = visitor.spec(name)
    is_local = (spec.base or spec).source in ("path", "object", "code")
    if (weights := of(visitor, spec)) is None and is_local:
        facts = facts_of(visitor, name)
        with suppress(NoWeights):
            return load(visitor, spec, matrices_at(facts.checkpoint, facts.size or 0, False))
    return weights


def at_hand(visitor: Visitor, name: str) -> Weights | None:
    """A tokenizer's weights, or None if it has none or they cannot be read. The panel says why."""
    with suppress(ExplorerError):
        return or_from_folder(visitor, name)
    return None


def _uploads(visitor: Visitor, weights: Weights) -> set[Path]:
    """The visitor's upload among these weights' files, if any. An adapter's base is none."""
    return {path for matrix in weights.matrices for path in matrix.paths if path in visitor.stored}


def load(visitor: Visitor, spec: Spec, matrices: list[Matrix]) -> Weights:
    """Judges these embeddings, and keeps them as the tokenizer's."""
    weights = judged(matrices, worker.run(Task.QUERY, seeds_of, spec))
    # In public a visitor keeps one upload, which leaves room for those of others.
    replaces_all = policy.current().public and bool(_uploads(visitor, weights))
    with visitor.lock:
        held = dict(LOADED.get(visitor) or {})
        for key, earlier in list(held.items()):
            for path in _uploads(visitor, earlier) if replaces_all or key == _key(spec) else ():
                visitor.delete(path)
                del held[key]
        LOADED.set(visitor, held | {_key(spec): weights})
    return weights
