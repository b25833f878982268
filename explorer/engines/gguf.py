"""The engine for a GGUF file's vocabulary, run by llama.cpp."""

import re
import tempfile
import threading
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.core.errors import ExplorerError, how_to_install
from explorer.core.tokens import Ints, Kind, Tokenization, readable
from explorer.engines.engine import ROLES, Engine, Facts, Role, wrapping_of
from explorer.engines.llama_process import NOT_IMPORTED
from explorer.engines.span_search import located
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime.child_process import Child

# The numbers are llama.cpp's: its types of vocabulary, and the bits of a token's attributes.
SPM, BPE, WORDPIECE, UNIGRAM = 1, 2, 3, 4
MODELS = {SPM: "BPE", BPE: "BPE", WORDPIECE: "WordPiece", UNIGRAM: "Unigram"}
KINDS = {1: Kind.UNKNOWN, 8: Kind.SPECIAL, 16: Kind.ADDED, 32: Kind.BYTE}
# The metadata's names for special tokens, spelled as it spells them, and transformers'.
NAMED = {"bos": "bos", "eos": "eos", "unknown": "unk", "padding": "pad"}
NAMED |= {"seperator": "sep", "cls": "cls", "mask": "mask"}
TEMPLATE = "tokenizer.chat_template"
COMPLAINT = re.compile(
    r"(?:error loading model: |what\(\): +|GGML_ASSERT|gguf_init\w*: |Error: )(.*)"
)


def named_ids(metadata: Mapping[str, Any], size: int) -> dict[str, int]:
    """The ids that a GGUF's metadata gives to "bos", "eos" and the like."""
    ids = {ours: metadata.get(f"tokenizer.ggml.{its}_token_id") for its, ours in NAMED.items()}
    return {name: id_ for name, id_ in ids.items() if type(id_) is int and 0 <= id_ < size}


def llama_facts(vocabulary: Vocabulary, type_: int, **more: Any) -> Facts:
    """The facts that follow from a llama.cpp vocabulary of this type."""
    kinds, has_bytes = vocabulary.kinds, Kind.BYTE in vocabulary.kinds.values()
    marked = (id_ for id_, kind in kinds.items() if kind in (Kind.SPECIAL, Kind.UNKNOWN))
    return Facts(
        "llama.cpp",
        MODELS.get(type_, "WordLevel"),
        vocabulary.size,
        {vocabulary.piece(id_): id_ for id_ in marked},
        bytes_as="fallback" if has_bytes else "alphabet" if type_ == BPE else None,
        unknown_id=next((id_ for id_, kind in kinds.items() if kind == Kind.UNKNOWN), None),
        **more,
    )


class LlamaCppEngine(Engine):
    vocabulary: Vocabulary

    def __init__(self, data: bytes, metadata: Mapping[str, Any]) -> None:
        """`data` is a GGUF file with no weights, and `metadata` its settings."""
        listed = metadata.get("tokenizer.ggml.tokens")
        if not isinstance(listed, list):
            raise ExplorerError(
                "It holds no vocabulary. Give the language model itself, or its first shard."
            )
        self._library = LlamaClient(data)
        found = self._library.call("describe")
        pieces = dict(enumerate(map(readable, listed)))
        kinds = {}
        for id_, attributes in enumerate(found["attributes"]):
            if kind := next((kind for bit, kind in KINDS.items() if attributes & bit), None):
                kinds[id_] = kind
        # An unused token decodes to nothing.
        spellings = {id_: data or listed[id_] for id_, data in enumerate(found["spellings"])}
        self.vocabulary = Vocabulary(spellings, kinds, pieces)
        self._type, self._printed = found["type"], found["spellings"]

        ids = named_ids(metadata, len(pieces))
        named = {name: pieces[id_] for name, id_ in ids.items()}
        roles: dict[Role, str] = {r: named[r] for r in ROLES if r in named}
        if "unk" in named and self._type != BPE:
            kinds[ids["unk"]] = Kind.UNKNOWN
        templates = {
            key.removeprefix(TEMPLATE)[1:] or "default": value.decode(errors="replace")
            for key, value in metadata.items()
            if f"{key}.".startswith(f"{TEMPLATE}.") and isinstance(value, bytes)
        }
        self.facts = llama_facts(
            self.vocabulary,
            self._type,
            wrapping=wrapping_of(lambda text, wrap: self.ids(text, wrap, False).tolist()),
            roles=roles,
            template=templates.get("default"),
            templates=templates,
            named_tokens={f"{name}_token": piece for name, piece in named.items()},
            servers_convert_requests=True,
            manages_specials=True,
            stop_ids=found["stop_ids"],
            stop_source="the GGUF's metadata" if found["stop_ids"] else None,
        )

    def ids(self, text: str, wrap: bool, parse: bool) -> Ints:
        ids = np.frombuffer(self._library.call("encode", text.encode(), wrap, parse), np.int32)
        if (ids < 0).any():
            raise ExplorerError("llama.cpp has no token for a part of this text, and no unknown.")
        return ids.astype(np.int64)

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        return located(self.facts, self.vocabulary, text, self.ids(text, False, bool(parse)))

    def decode(self, ids: list[int]) -> str:
        if self._type == BPE:
            # As its server prints them. `llama_detokenize` would also turn " ." into ".".
            return b"".join(self._printed[id_] for id_ in ids).decode(errors="replace")
        return bytes(self._library.call("decode", ids)).decode(errors="replace")


class LlamaClient:
    """Calls llama.cpp in its own process. After an abort, the next call starts a new one."""

    def __init__(self, data: bytes) -> None:
        """`data` is a whole GGUF file."""
        self._data, self._lock = data, threading.Lock()
        self._child: Child | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the client)
        weakref.finalize(self, self._log.close)

    def call(self, method: str, *args: Any) -> Any:
        with self._lock:
            if self._child is None or not self._child.alive:
                self._child = self._started()
            try:
                self._child.send((method, args))
                return self._child.receive()
            except EOFError:
                raise self._failure("vocabulary" if method == "describe" else "text") from None
            except BaseException:  # Ctrl-C or a cancel: the answer would go to the next call.
                self._child.stop()
                raise

    def _started(self) -> Child:
        self._log.seek(0)
        self._log.truncate()
        # Without this setting, an abort starts a debugger.
        settings = {"GGML_NO_BACKTRACE": "1"}
        child = Child("explorer.engines.llama_process", stderr=self._log, env=settings)
        child.send(self._data)
        return child

    def _failure(self, subject: str) -> ExplorerError:
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        if NOT_IMPORTED in log:
            why = _short(log.partition(NOT_IMPORTED)[2])
            return ExplorerError(f"{NOT_IMPORTED}: {why}. {how_to_install('gguf')}")
        complaint = f": {_short(found[1])}" if (found := COMPLAINT.search(log)) else ""
        return ExplorerError(
            f"llama.cpp gave up on this {subject}{complaint}. "
            "Convert the model again, or update llama-cpp-python."
        )


def _short(text: str) -> str:
    return " ".join(text.split())[:160].rstrip(".")
