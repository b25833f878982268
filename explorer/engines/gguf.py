"""The engine for a GGUF file's vocabulary, run by llama.cpp."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer import align
from explorer.engines import folding
from explorer.engines.engine import (
    Encoded,
    Engine,
    Facts,
    Role,
    classified,
    is_rewritten,
    mark_typed_unknowns,
)
from explorer.engines.llama_client import LlamaClient
from explorer.engines.vocabulary import Vocabulary
from explorer.errors import ExplorerError
from explorer.tokens import CODE, SPACE_MARK, Ints, Kind, readable

# The numbers are llama.cpp's: its types of vocabulary, and the bits of a token's attributes.
SPM, BPE, WORDPIECE, UNIGRAM = 1, 2, 3, 4
MODELS = {SPM: "BPE", BPE: "BPE", WORDPIECE: "WordPiece", UNIGRAM: "Unigram"}
KINDS = {1: Kind.UNKNOWN, 8: Kind.SPECIAL, 16: Kind.ADDED, 32: Kind.BYTE}
# The metadata's names for special tokens, spelled as it spells them, and transformers'.
NAMED = {"bos": "bos", "eos": "eos", "unknown": "unk", "padding": "pad"}
NAMED |= {"seperator": "sep", "cls": "cls", "mask": "mask"}
TEMPLATE = "tokenizer.chat_template"
SPACE_BYTES = SPACE_MARK.encode()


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

        ids: dict[str, Any]
        ids = {ours: metadata.get(f"tokenizer.ggml.{its}_token_id") for its, ours in NAMED.items()}
        named = {
            name: pieces[id_] for name, id_ in ids.items() if type(id_) is int and id_ in pieces
        }
        roles: dict[Role, str] = {r: named[r] for r in ("bos", "eos", "pad", "unk") if r in named}
        if "unk" in named and self._type != BPE:
            kinds[ids["unk"]] = Kind.UNKNOWN
        templates = {
            key.removeprefix(TEMPLATE)[1:] or "default": value.decode(errors="replace")
            for key, value in metadata.items()
            if f"{key}.".startswith(f"{TEMPLATE}.") and isinstance(value, bytes)
        }
        fallback = "fallback" if Kind.BYTE in kinds.values() else None
        self.facts = Facts(
            "llama.cpp",
            MODELS.get(self._type, "WordLevel"),
            len(pieces),
            {pieces[n]: n for n, kind in kinds.items() if kind in (Kind.SPECIAL, Kind.UNKNOWN)},
            roles=roles,
            wrapping=self._wrapping(),
            bytes_as="alphabet" if self._type == BPE and not fallback else fallback,  # type: ignore[arg-type]
            unknown_id=next((id_ for id_, kind in kinds.items() if kind == Kind.UNKNOWN), None),
            template=templates.get("default"),
            templates=templates,
            named_tokens={f"{name}_token": piece for name, piece in named.items()},
            stop_ids=found["stop_ids"],
            stop_source="the GGUF's metadata" if found["stop_ids"] else None,
        )

    def _ids(self, source: bytes, wrap: bool, parse: bool) -> Ints:
        data = self._library.call("encode", source, wrap, parse)
        return np.frombuffer(data, np.int32).astype(np.int64)

    def _wrapping(self) -> tuple[list[int], list[int]]:
        """What llama.cpp puts around a text, found by giving it one."""
        added = self._ids(b"", True, False).tolist()
        if not added:
            return [], []
        plain, wrapped = (self._ids(b"a", wrap, False).tolist() for wrap in (False, True))
        fits = (n for n in range(len(added), -1, -1) if added[:n] + plain + added[n:] == wrapped)
        before = next(fits, len(added))
        return added[:before], added[before:]

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Encoded:
        source = text.encode()
        ids = self._ids(source, False, bool(parse))
        if len(ids) and ids.min() < 0:
            raise ExplorerError("llama.cpp has no token for a part of this text, and no unknown.")
        spellings = self.vocabulary.spell(ids)
        spelled = b"".join(spellings)
        spans = align.by_spelling(source, spelled, self.vocabulary.lengths[ids])
        spans = spans or self._spans(text, ids, spellings)
        encoded = classified(self.vocabulary, source, ids, spans, is_rewritten(source, spelled))
        mark_typed_unknowns(encoded, source, spellings)
        return encoded

    def _spans(self, text: str, ids: Ints, spellings: list[bytes]) -> align.Spans:
        """Spans found by searching the text for the tokens, since llama.cpp gives no offsets."""
        source = text.encode()
        if self._type in (WORDPIECE, UNIGRAM):
            unknown = self.vocabulary.kind_codes[ids] == CODE[Kind.UNKNOWN]
            hints = align.in_bytes(source, folding.offsets(text, spellings, unknown.tolist()))
            return align.by_offsets(source, hints, spellings, self.vocabulary.heads[ids])
        # A marker that was typed comes back as a space.
        spaced = source.replace(SPACE_BYTES, b" ") if self._type == SPM else source
        spans = align.by_search(spaced, align.nowhere(len(ids)), spellings, b"")
        if len(spaced) == len(source):
            return spans
        data = np.frombuffer(source.replace(SPACE_BYTES, b" \xff\xff"), np.uint8)
        places = np.append(np.flatnonzero(data != 0xFF), len(source))
        return align.Spans(places[spans.starts], places[spans.ends])

    def decode(self, ids: list[int]) -> str:
        if self._type == BPE:
            # As its server prints them. `llama_detokenize` would also turn " ." into ".".
            return b"".join(self._printed[id_] for id_ in ids).decode(errors="replace")
        return bytes(self._library.call("decode", ids)).decode(errors="replace")
