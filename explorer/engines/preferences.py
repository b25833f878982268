"""How much a model prefers each token, which decides between two that overlap."""

from explorer.engines.engine import Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine
from explorer.engines.spm import SentencePieceEngine


def preferences(engine: Engine) -> dict[int, float]:
    """By id, higher first: a Unigram score, or how early a BPE merges. Empty where unknown."""
    if isinstance(engine, RankEngine):
        table = engine.table
        return {rank + table.shift: -rank for data, rank in table.ranks.items() if len(data) > 1}
    if isinstance(engine, SentencePieceEngine):
        return {id_: engine.library.get_score(id_) for id_ in engine.vocabulary.ordinary()}
    if not isinstance(engine, HuggingFaceEngine):
        return {}
    model = engine.description()["model"]
    if model["type"] == "Unigram":
        return {id_: score for id_, (_, score) in enumerate(model["vocab"])}
    cut = len(model.get("continuing_subword_prefix") or "")
    found: dict[int, float] = {}
    for rank, (left, right) in enumerate(model.get("merges", ())):
        found.setdefault(model["vocab"][left + right[cut:]], -rank)
    return found
