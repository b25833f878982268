"""The pipeline that `AutoTokenizer` builds from a model's files, which may not be the file's own.

Encoding every record twice would halve an audit's speed. So the two pipelines are compared once,
and a text is encoded again only if their difference can matter to it.
"""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from explorer.core.errors import explained
from explorer.core.sequences import first_difference
from explorer.core.tokens import Tokenization
from explorer.engines.engine import Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.transformers_internals import overrides_encoding

MODEL_SETTINGS = (
    *("unk_token", "fuse_unk", "byte_fallback", "ignore_merges", "dropout"),
    *("continuing_subword_prefix", "end_of_word_suffix"),
)
# ByteLevel's pattern always splits before and after such a run, so a Digits step before it can
# change only the run itself. GPT-2's class leaves that step out. (A backward search is linear.)
DIGIT_RUN = regex.compile(r"\s*\p{N}+", regex.REVERSE)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}


class Difference(NamedTuple):
    """The bytes of a text at which two pipelines first part, and the ids that each gives there."""

    start: int
    end: int
    ours: list[int]
    theirs: list[int]


class RebuiltPipeline:
    def __init__(self, engine: Engine, real: Any) -> None:
        self._engine, self._real, self._backend = engine, real, None
        self._is_same = self._lacks_only_digits = False
        self._both_ids = lru_cache(4096)(self._encode_with_both)
        if overrides_encoding(real) or not hasattr(real, "backend_tokenizer"):
            return
        self._backend = backend = real.backend_tokenizer
        # transformers resets these on each call.
        backend.no_truncation()
        backend.no_padding()
        if isinstance(engine, HuggingFaceEngine) and _are_alike(engine.library, backend):
            ours, theirs = (_steps(one.pre_tokenizer) for one in (engine.library, backend))
            self._is_same = ours == theirs
            if ours[1:] == theirs == [BYTE_LEVEL] and ours[0]["type"] == "Digits":
                self._lacks_only_digits = _leaves_digit_runs_alone(backend)

    def difference(self, tokens: Tokenization) -> Difference | None:
        """Where transformers departs from the file's tokens of a text, with no BOS or EOS added."""
        if self._is_same or not len(tokens):
            return None
        text = tokens.source.decode()
        if self._lacks_only_digits:
            for run in reversed(DIGIT_RUN.findall(text)):
                ours, theirs = self._both_ids(run)
                if ours != theirs:
                    start = tokens.source.find(run.encode())
                    return Difference(start, start + len(run.encode()), ours, theirs)
            return None
        ours, theirs = tokens.ids.tolist(), self._ids(text)
        if (at := first_difference(ours, theirs)) is None:
            return None
        first, last = min(at, len(ours) - 1), min(at + 2, len(ours) - 1)
        start, end = tokens.starts.item(first), tokens.ends.item(last)
        return Difference(start, end, ours[first : at + 3], theirs[first : at + 3])

    def _ids(self, text: str) -> list[int]:
        with explained("transformers cannot encode it"):
            if self._backend is None:
                return list(self._real.encode(text, add_special_tokens=False, verbose=False))
            return list(self._backend.encode_batch_fast([text], add_special_tokens=False)[0].ids)

    def _encode_with_both(self, text: str) -> tuple[list[int], list[int]]:
        return self._engine.encode_ids([text], True, False)[0].tolist(), self._ids(text)


def _leaves_digit_runs_alone(library: Any) -> bool:
    """Whether neither a normalizer nor an added token can make or cut a run of digits."""
    added = library.get_added_tokens_decoder().values()
    cuts = (t.lstrip or t.rstrip or regex.search(r"\p{N}|\s$", t.content) for t in added)
    return not (_steps(library.normalizer) or any(cuts))


def _are_alike(*libraries: Any) -> bool:
    """Whether two BPEs from one tokenizer.json have the same settings, but for pre-tokenizers."""
    first, second = (
        (
            type(library.model).__name__,
            [getattr(library.model, name, None) or None for name in MODEL_SETTINGS],
            _steps(library.normalizer),
            library.get_vocab_size(),
            library.get_added_tokens_decoder(),
        )
        for library in libraries
    )
    return first == second and first[0] == "BPE"


def _steps(stage: Any) -> list[dict[str, Any]]:
    """A normalizer or pre-tokenizer as a list of steps, without what only moves offsets."""
    state = json.loads(stage.__getstate__()) if stage is not None else {"normalizers": []}
    steps = state.get("pretokenizers", state.get("normalizers", [state]))
    return [{key: value for key, value in step.items() if key != "trim_offsets"} for step in steps]
