"""Runs a causal model with transformers. Only its worker calls this, and so imports torch."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints
from explorer.core.wording import listed
from explorer.model.files import ModelFiles, memory_bytes, require_memory
from explorer.model.tensors import Floats

# How many tokens are kept of what the model expected at each place.
EXPECTED = 5
# Probabilities by id, likeliest first.
Likeliest = dict[int, float]


class Scores(NamedTuple):
    """A model's scores for n ids. `bits`, `ranks` and `expected` are of all but the first."""

    bits: Floats
    ranks: Ints
    expected: list[Likeliest]
    next: Likeliest
    healed: Likeliest


def score(
    files: ModelFiles, ids: Sequence[int], top: int, back: int, candidates: Sequence[int]
) -> Scores:
    """One forward pass over the last ids that fit the model's context.

    For token healing, it also gives the odds among `candidates` in place of the last `back` ids.
    """
    torch, model = _torch(), _loader()(files)
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    ids, rows = ids[-context:] if context > 0 else ids, model.get_input_embeddings().num_embeddings
    if absent := [id_ for id_ in ids if not 0 <= id_ < rows]:
        raise ExplorerError(
            f"The model has no row for id {absent[0]}: its ids are 0 to {rows - 1:,}. "
            "Take that token out, or resize the model's embedding."
        )
    with explained("The model failed on these ids"), torch.inference_mode():
        given = torch.tensor([ids])
        logits = model(input_ids=given, use_cache=False).logits[0]
        logs = logits.float().log_softmax(-1)
        own = logs[:-1].gather(1, given[0, 1:, None])
    if logs[:, 0].isnan().any():
        raise ExplorerError("The model gives NaN. Check its weights with the command `check`.")
    healed = {}
    if 0 < back < len(ids) and (allowed := [n for n in candidates if n < logs.shape[1]]):
        [among] = _likeliest(logs[-1 - back, allowed].log_softmax(-1)[None], top)
        healed = {allowed[n]: probability for n, probability in among.items()}
    bits = own[:, 0].abs().numpy() / np.log(2, dtype=np.float32)
    ranks = np.array([np.count_nonzero(row) + 1 for row in (logs[:-1] > own).numpy()])
    [following] = _likeliest(logs[-1:], top)
    return Scores(bits, ranks, _likeliest(logs[:-1], EXPECTED), following, healed)


def _likeliest(rows: Any, top: int) -> list[Likeliest]:
    logs, ids = rows.topk(min(top, rows.shape[1]))
    return list(map(dict, map(zip, ids.tolist(), logs.exp().tolist())))


@cache
def _torch() -> Any:
    # Tokens come first, whoever is typing. The threads that torch starts inherit this.
    if hasattr(os, "nice"):
        os.nice(5)
    # Threads that spin while they wait make a pass five times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with explained("PyTorch cannot be imported", "Install it again."):
        import torch
    return torch


@cache
def _loader() -> Callable[[ModelFiles], Any]:
    """Loads a model, and keeps the latest ones that fit in half of the memory."""
    room = memory_bytes() // 2
    kept = LRUCache[Any, Any](room, lambda model: min(model.get_memory_footprint(), room))
    return cached(kept)(_from_pretrained)


def _from_pretrained(files: ModelFiles) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    require_memory(files.size)
    fix = "It must be a kind that transformers knows, since a model's own code is never run."
    with explained("The model's config.json does not load", fix):
        config = transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
    is_encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if config.is_encoder_decoder or (is_encoder and not getattr(config, "is_decoder", False)):
        raise ExplorerError(f"A {config.model_type} does not continue a text. Name a causal model.")
    # A config may name a pickle as its weights, and code on the Hub as its attention.
    vars(config).pop("transformers_weights", None)
    config._attn_implementation = config._experts_implementation = None
    with explained("The model does not load", "Download or save it again."):
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            files.folder,
            config=config,
            # On most processors, 16 bits are slower as well as less exact.
            dtype="float32" if files.size < memory_bytes() / 8 else "auto",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if missing := sorted(report["missing_keys"]):
        raise ExplorerError(
            f"The weights lack {listed(missing, 2)}, so the odds would be random. "
            "Save the whole model, as a class ending in ForCausalLM."
        )
    return model
