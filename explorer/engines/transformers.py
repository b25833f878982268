"""The engines for a tokenizer object that transformers has built."""

import json
import threading
from typing import Any

import numpy as np

from explorer.core import align
from explorer.core.errors import explained
from explorer.core.tokens import Ints, Tokenization
from explorer.engines.custom import CustomEngine
from explorer.engines.engine import ROLES, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.transformers_internals import is_pure_python, overrides_encoding

LIBRARY = "transformers"
CHAT_SWITCHES = ("split_special_tokens", "sanitize_control_tokens")
# The settings that users change on a live object, which its `init_kwargs` do not follow.
LIVE_SETTINGS = (
    "model_max_length",
    "padding_side",
    "truncation_side",
    "model_input_names",
    "clean_up_tokenization_spaces",
)


def engine_for(real: Any) -> Engine:
    engine: Engine
    if hasattr(real, "backend_tokenizer"):
        engine = TransformersEngine(real)
    elif is_pure_python(real):
        engine = PythonEngine(real)
    else:  # Such as the one that hands over to Mistral's library.
        engine = CustomEngine(real)
    named = dict(getattr(real, "special_tokens_map", {}))
    templates = getattr(real, "chat_template", None) or {}
    templates = {"default": templates} if isinstance(templates, str) else dict(templates)
    # transformers stands for "no limit" with a huge number.
    length = getattr(real, "model_max_length", None)
    length = int(length) if isinstance(length, int | float) and 0 < length < 1e9 else None
    splits, sanitizes = (getattr(real, key, False) for key in CHAT_SWITCHES)
    engine.transformers_object = real
    engine.update_facts(
        max_length=length,
        max_length_source="model_max_length" if length else None,
        chat_specials="text" if splits else "sanitize" if sanitizes else "parse",
        stored={**engine.facts.stored, "tokenizer_config": _settings(real)},
        library=LIBRARY,
        by_transformers=True,
        roles={role: named[f"{role}_token"] for role in ROLES if f"{role}_token" in named},
        named_tokens=named,
        template=templates.get("default"),
        templates=templates,
    )
    return engine


def _settings(real: Any) -> dict[str, Any]:
    """The object's settings that are plain JSON, as tokenizer_config.json would hold them."""

    def is_plain(value: object) -> bool:
        items = value if isinstance(value, list) else [value]
        return all(isinstance(item, str | int | float) for item in items)

    live = {key: getattr(real, key, None) for key in LIVE_SETTINGS}
    settings = {**getattr(real, "init_kwargs", {}), **live}
    return {key: value for key, value in settings.items() if is_plain(value)}


class PythonEngine(CustomEngine):
    """A pure Python class of transformers. It has no offsets, so spans come from decoding."""

    def __init__(self, real: Any) -> None:
        self._added = {id_: str(token) for id_, token in real.added_tokens_decoder.items()}
        super().__init__(real)
        self.update_facts(
            # Its `vocab_size` leaves out the added tokens.
            size=max(len(real), max(self._added, default=-1) + 1),
            specials=dict(zip(real.all_special_tokens, real.all_special_ids, strict=True)),
            parses_specials=not real.split_special_tokens,
        )

    def _options(self, parse: bool | None, bos_eos: bool) -> dict[str, object]:
        return {
            "add_special_tokens": bos_eos,
            "split_special_tokens": parse is False,
            "verbose": False,
        }

    def piece(self, id_: int) -> str:
        return self._added.get(id_) or super().piece(id_)


class TransformersEngine(HuggingFaceEngine):
    """A class of transformers that has a `tokenizers` backend, which gives the offsets."""

    def __init__(self, real: Any) -> None:
        with explained("This tokenizer cannot be copied", "Wrap it in a class of your own."):
            description = json.loads(real.backend_tokenizer.to_str())
        super().__init__(description)
        self._lock = threading.Lock()
        self._overrides_encoding = overrides_encoding(real)
        self.update_facts(
            parses_specials=not real.split_special_tokens,
            wrapping=self.facts.wrapping or ((), ()),
        )

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        if not self._overrides_encoding:
            return super().encode_ids(texts, parse, bos_eos)
        options = {"add_special_tokens": False, "split_special_tokens": not parse, "verbose": False}
        encode = self.transformers_object.encode
        with self._lock:
            return [np.array(encode(text, **options), np.int64) for text in texts]

    def encode_many(self, texts: list[str], parse: bool | None) -> list[Tokenization]:
        if self._overrides_encoding:
            return [self.encode(text, parse, False) for text in texts]
        return super().encode_many(texts, parse)

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        encoded = super().encode(text, parse, bos_eos)
        if not self._overrides_encoding:
            return encoded
        ids = self.encode_ids([text], parse, False)[0]
        if np.array_equal(ids, encoded.ids):
            return encoded
        source = text.encode()
        spans = align.by_search_alone(source, self.vocabulary.spell(ids))
        return self.vocabulary.tokenization(source, ids, spans, rewritten=True)

    def decode(self, ids: list[int]) -> str:
        return str(self.transformers_object.decode(ids, skip_special_tokens=False))
