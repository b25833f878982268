"""The engine for a `tokenizer.json`, run by Hugging Face's `tokenizers`."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, Final

import numpy as np
import tokenizers

from explorer.core import align
from explorer.core.errors import explained
from explorer.core.tokens import Ints, Kind, Tokenization
from explorer.engines import byte_alphabet
from explorer.engines.engine import BYTE_PIECE, Engine, Facts, Stored
from explorer.engines.huggingface_trace import Tracer
from explorer.engines.normalized_text import NormalizedText, Rewrites
from explorer.engines.steps import Trace
from explorer.engines.vocabulary import Entry, Vocabulary
from explorer.engines.word_cache import WordCache, cuts_at_words

STAGES: Final = ("normalizer", "pre_tokenizer", "decoder")
# Stages that leave ordinary text as it is, so that the tokens' bytes alone give their spans.
FAITHFUL = {"Sequence", "ByteLevel", "Split", "Digits", "Punctuation", "Metaspace", "NFC"}
FAITHFUL |= {"Prepend", "Replace"}
CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]*")


class HuggingFaceEngine(Engine):
    editable_as = "pipeline"
    vocabulary: Vocabulary

    def __init__(self, description: dict[str, Any]) -> None:
        """`description` is the parsed `tokenizer.json`."""
        model = description["model"]
        cleared = {"truncation": None, "padding": None, "model": {**model, "dropout": None}}
        with explained("tokenizers refuses it", "Save or export it again."):
            self.library = tokenizers.Tokenizer.from_str(json.dumps({**description, **cleared}))
            wrapping = _wrapping(self.library)
        self._post_processor = _state(self.library.post_processor)
        stored = Stored(
            truncation=description.get("truncation"),
            padding=description.get("padding"),
            dropout=model.get("dropout"),
            ignore_merges=bool(model.get("ignore_merges")),
            added_tokens=description.get("added_tokens"),
            post_processor_tokens=list(_named_ids(self._post_processor)),
        )
        # As the library understood them: it forgives a file's stray keys and older spellings.
        for stage in STAGES:
            stored[stage] = _state(getattr(self.library, stage))
        model = _settings(self.library.model, model)
        # Some post-processors trim spaces out of the offsets.
        self.library.post_processor = None

        parts = {stage: list(flattened(stored[stage])) for stage in STAGES}
        types = {stage: {part.get("type") for part in parts[stage]} for stage in STAGES}
        byte_level = any("ByteLevel" in names for names in types.values())
        unknown = model.get("unk_id")
        if model.get("unk_token") is not None:
            unknown = self.library.token_to_id(model["unk_token"])
        self._added = self.library.get_added_tokens_decoder()
        every_part = [part for stage in STAGES for part in parts[stage]]
        self.vocabulary = self._vocabulary(_speller(model, every_part, byte_level), model, unknown)

        name = type(self.library.model).__name__
        fallback = "fallback" if model.get("byte_fallback") else None
        self.facts = Facts(
            "tokenizers",
            name,
            self.vocabulary.size,
            {token.content: id_ for id_, token in self._added.items() if token.special},
            roles={} if unknown is None else {"unk": self.piece(unknown)},
            wrapping=wrapping,
            roles_imply_wrapping=False,
            normalizes=bool(stored["normalizer"]),
            bytes_as="alphabet" if byte_level else fallback,  # type: ignore[arg-type]
            unknown_id=unknown,
            stored=stored,
        )
        self._faithful = name == "BPE" and types["normalizer"] | types["pre_tokenizer"] <= FAITHFUL
        self.cuts_at_words = cuts_at_words(parts, self._added.values())
        self._words = WordCache(self.library)
        # With no unknown token, BPE leaves out what it cannot spell.
        reads_bytes = "ByteLevel" in types["normalizer"] | types["pre_tokenizer"]
        self._missing = self.vocabulary.missing_bytes if reads_bytes and unknown is None else b""
        self._drops = name == "BPE" and unknown is None and not (reads_bytes or fallback)
        adds_spaces = reads_bytes or stored["normalizer"] or "Metaspace" in types["pre_tokenizer"]
        self._prefix = b" " if adds_spaces else b""
        # With ByteLevel in the decoder alone, a token matches other text than it decodes to.
        self._matched = self.vocabulary
        if byte_level and not reads_bytes:
            self._matched = self._vocabulary(_speller(model, every_part, False), model, unknown)
        self._has_charsmap = "Precompiled" in types["normalizer"]
        self._rewrites = None
        if stored["normalizer"] and "ByteLevel" not in types["normalizer"]:
            normalize, marker = self.library.normalizer.normalize_str, _space_marker(every_part)
            phrases = (part.get("pattern", {}).get("String", "") for part in parts["normalizer"])
            self._rewrites = Rewrites(lambda text: normalize(text).replace(marker, " "), phrases)

    def _vocabulary(
        self, spell: Callable[[str], bytes], model: dict[str, Any], unknown: int | None
    ) -> Vocabulary:
        listed = model["vocab"]
        if isinstance(listed, dict):
            ids, pieces = listed, {id_: piece for piece, id_ in listed.items()}
        else:
            pieces = {id_: piece for id_, (piece, _) in enumerate(listed)}
            ids = {piece: id_ for id_, piece in pieces.items()}
        for id_, token in self._added.items():
            pieces[id_] = token.content
        shadowed = [Entry(n, p, spell(p), Kind.TEXT) for p, n in ids.items() if pieces[n] != p]
        spellings = {id_: spell(piece) for id_, piece in pieces.items()}
        kinds = {}
        if model.get("byte_fallback"):
            for piece in filter(BYTE_PIECE.fullmatch, ids):
                spellings[ids[piece]], kinds[ids[piece]] = bytes.fromhex(piece[3:5]), Kind.BYTE
        for id_, token in self._added.items():
            spellings[id_] = token.content.encode()
            kinds[id_] = Kind.SPECIAL if token.special else Kind.ADDED
        if unknown is not None:
            kinds[unknown] = Kind.UNKNOWN
        return Vocabulary(spellings, kinds, pieces, shadowed)

    def description(self) -> dict[str, Any]:
        return {**json.loads(self.library.to_str()), "post_processor": self._post_processor}

    @cached_property
    def _literal_library(self) -> tokenizers.Tokenizer:
        # A copy, because the setting is mutable state and threads share the engine.
        library = tokenizers.Tokenizer.from_str(self.library.to_str())
        library.encode_special_tokens = True
        return library

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self.library)

    def _library_for(self, parse: bool | None) -> tokenizers.Tokenizer:
        return self.library if parse else self._literal_library

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        # The batch calls release the GIL, and the fast one spares the offsets.
        library = self._library_for(parse)
        encode = library.encode_batch_fast if self._faithful else library.encode_batch
        encoding = encode([text], add_special_tokens=False)[0]
        ids = np.array(encoding.ids, np.int64)
        return self._aligned(text, ids, parse, None if self._faithful else encoding)

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        found = self._library_for(parse).encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.int64) for encoding in found]

    def encode_many(self, texts: list[str], parse: bool | None) -> list[Tokenization]:
        if not self._faithful:
            return super().encode_many(texts, parse)
        by_words = parse and self.cuts_at_words
        rows = self._words.encode(texts) if by_words else self.encode_ids(texts, parse, False)
        return [self._aligned(text, ids, parse) for text, ids in zip(texts, rows, strict=True)]

    def _aligned(
        self, text: str, ids: Ints, parse: bool | None, encoding: tokenizers.Encoding | None = None
    ) -> Tokenization:
        """The tokens with their spans. `encoding` has the library's offsets, if at hand."""
        library, source = self._library_for(parse), text.encode()
        spellings = self._matched.spell(ids)
        spelled = b"".join(spellings)
        spans = align.by_spelling(source, spelled, self._matched.lengths[ids], self._missing)
        if spans is None:
            if encoding is None:
                encoding = library.encode_batch([text], add_special_tokens=False)[0]
            hints = align.in_bytes(source, self._offsets(library, text, encoding, ids))
            spans = self._spans_from(hints, text, ids, spellings)
        if self._matched is not self.vocabulary:
            spelled = b"".join(self.vocabulary.spell(ids))
        rewritten = align.is_rewritten(source, spelled)
        tokens = self.vocabulary.tokenization(source, ids, spans, rewritten)
        if self.facts.unknown_id in self._added:
            self.vocabulary.mark_typed_unknowns(tokens)
        return tokens

    def _offsets(
        self, library: tokenizers.Tokenizer, text: str, encoding: tokenizers.Encoding, ids: Ints
    ) -> align.Spans:
        """The library's offsets, in characters, without a fault that they have under a charsmap.

        If a charsmap removes the first character of a text, or the first after an added token, all
        later offsets are one too low. So those of the text without such characters are used.
        """
        offsets = align.as_columns(encoding.offsets)
        if not (self._has_charsmap and self._rewrites):
            return offsets
        removed = [
            at
            for start in [0, *offsets.ends[np.isin(ids, list(self._added))].tolist()]
            for at in range(start, CONTROLS.match(text, start).end())  # type: ignore[union-attr]
            if not self._rewrites.of(text[at])
        ]
        if not removed:
            return offsets
        parts = (text[a + 1 : b] for a, b in pairwise([-1, *removed, len(text)]))
        again = library.encode_batch(["".join(parts)], add_special_tokens=False)[0]
        if again.ids != encoding.ids:
            return offsets
        kept = np.delete(np.arange(len(text) + 1), removed)
        starts, ends = align.as_columns(again.offsets)
        return align.Spans(kept[starts], np.append(0, kept + 1)[ends])

    def _spans_from(
        self, hints: align.Spans, text: str, ids: Ints, spellings: list[bytes]
    ) -> align.Spans:
        may_drop = self._drops or bool(self._missing)
        normal = NormalizedText(text, self._rewrites, b"".join(spellings), exact=may_drop)
        data, hints = normal.data, normal.forward(hints)
        added = np.flatnonzero(np.isin(ids, list(self._added))).tolist()
        if may_drop and self._rewrites:
            spellings = spellings.copy()
            for at in added:
                spellings[at] = self._rewrites.of(spellings[at].decode()).encode()
        if self._drops or len(data.translate(None, self._missing)) < len(data):
            return normal.back(align.by_search(data, hints, spellings, self._missing, self._prefix))
        spans = align.by_offsets(data, hints, spellings, self._matched.heads[ids])
        for at in added:
            swallows = self._added[ids.item(at)].rstrip
            if swallows and data.startswith(spellings[at], spans.starts[at], spans.ends[at]):
                spans.ends[at] = spans.starts[at] + len(spellings[at])
        return normal.back(spans)

    def decode(self, ids: list[int]) -> str:
        return self.library.decode(ids, skip_special_tokens=False)

    def trace(self, text: str, parse: bool | None) -> Trace:
        return self._tracer.trace(text, self._library_for(parse))

    def priorities(self) -> dict[int, float]:
        model = self.description()["model"]
        if model["type"] == "Unigram":
            return {id_: score for id_, (_, score) in enumerate(model["vocab"])}
        cut = len(model.get("continuing_subword_prefix") or "")
        found: dict[int, float] = {}
        for rank, (left, right) in enumerate(model.get("merges", ())):
            found.setdefault(model["vocab"][left + right[cut:]], -rank)
        return found


def _state(stage: Any) -> Any:
    return None if stage is None else json.loads(stage.__getstate__())


def _settings(model: Any, stated: dict[str, Any]) -> dict[str, Any]:
    """The settings that this kind of model takes from its file."""
    if isinstance(model, tokenizers.models.Unigram):
        return {key: stated.get(key) for key in ("vocab", "unk_id", "byte_fallback")}
    keys = ("unk_token", "byte_fallback", "continuing_subword_prefix", "end_of_word_suffix")
    return {"vocab": stated["vocab"]} | {key: getattr(model, key, None) for key in keys}


def flattened(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if stage:
        yield stage
        for key in ("normalizers", "pretokenizers", "processors", "decoders"):
            for part in stage.get(key, ()):
                yield from flattened(part)


def _named_ids(post_processor: dict[str, Any] | None) -> Iterator[tuple[int, str]]:
    """The ids that a post-processor inserts, of which it keeps its own copy, with their names."""
    for part in flattened(post_processor):
        yield from ((part[key][1], part[key][0]) for key in ("cls", "sep") if key in part)
        for token in part.get("special_tokens", {}).values():
            yield from zip(token["ids"], token["tokens"], strict=False)


def _space_marker(parts: list[dict[str, Any]]) -> str:
    """What these stages write for a space."""
    markers = [part["replacement"] for part in parts if part.get("type") == "Metaspace"]
    replacing = (part for part in parts if part.get("type") == "Replace")
    markers += [part["content"] for part in replacing if part["pattern"] == {"String": " "}]
    return markers[0] if markers and markers[0] else " "


def _speller(
    model: dict[str, Any], parts: list[dict[str, Any]], byte_level: bool
) -> Callable[[str], bytes]:
    prefix = model.get("continuing_subword_prefix") or ""
    suffix = model.get("end_of_word_suffix") or ""
    marker = _space_marker(parts)

    def spell(piece: str) -> bytes:
        bare = piece.removeprefix(prefix).removesuffix(suffix) or piece
        return byte_alphabet.spelling(bare) if byte_level else bare.replace(marker, " ").encode()

    return spell


def _wrapping(library: tokenizers.Tokenizer) -> tuple[list[int], list[int]] | None:
    """The ids that the post-processor puts around a text, found by giving it one token."""
    if library.post_processor is None:
        return None
    mark = 2**32 - 1
    probe = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": mark}, "a")).encode("a")
    ids = library.post_process(probe).ids
    if ids.count(mark) != 1:
        raise ValueError("its post-processor does not keep the text exactly once")
    return ids[: ids.index(mark)], ids[ids.index(mark) + 1 :]
