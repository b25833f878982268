"""The engine for a SentencePiece model, run by `sentencepiece`."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from sentencepiece.sentencepiece_pb2 import SentencePieceText

from explorer.core import align
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import SPACE_MARK, Ints, Kind, Tokenization
from explorer.engines.engine import AddedToken, Facts, Role
from explorer.engines.normalized_text import NormalizedText, Rewrites
from explorer.engines.specials import PlainTextEngine, Specials
from explorer.engines.steps import Trace, Unigram, Word, merge_by_rank
from explorer.engines.vocabulary import Vocabulary

PART = re.compile(r"(?s:.{1,8000})[^\n]*")
PIECE = ModelProto.SentencePiece
KINDS = {
    PIECE.UNKNOWN: Kind.UNKNOWN,
    PIECE.CONTROL: Kind.SPECIAL,
    PIECE.USER_DEFINED: Kind.ADDED,
    PIECE.BYTE: Kind.BYTE,
}
# The numbers are those of the model file's format.
MODELS = {1: "Unigram", 2: "BPE", 3: "WordLevel", 4: "WordLevel"}
# Releases after 0.2.1 give ids and offsets without a Python object for each token.
HAS_ARRAYS = hasattr(sentencepiece.SentencePieceProcessor, "EncodeAsNumpy")


class SentencePieceEngine(PlainTextEngine):
    editable_as = "pieces"
    vocabulary: Vocabulary

    def __init__(self, data: bytes, added: Sequence[AddedToken] = ()) -> None:
        """`added` are tokens from beside the model's file, which the library knows nothing of."""
        self.data, self.added = data, added
        with explained("sentencepiece refuses it", "Save or download it again."):
            self.library = library = sentencepiece.SentencePieceProcessor(model_proto=data)
            model = ModelProto.FromString(data)
        pieces = {id_: piece.piece for id_, piece in enumerate(model.pieces)}
        if not all(isinstance(piece, str) for piece in pieces.values()):
            raise ExplorerError("A piece is not UTF-8 text. Save or download it again.")
        kinds = {id_: KINDS[p.type] for id_, p in enumerate(model.pieces) if p.type in KINDS}
        spellings = {
            id_: bytes.fromhex(piece[3:5])
            if kinds.get(id_) == Kind.BYTE
            else piece.replace(SPACE_MARK, " ").encode()
            for id_, piece in pieces.items()
        }
        self._size = len(pieces)
        for token in added:
            pieces[token.id] = token.content
            spellings.setdefault(token.id, token.content.encode())
            if kinds.get(token.id) != Kind.UNKNOWN:
                kinds[token.id] = Kind.SPECIAL if token.special else Kind.ADDED
        self.vocabulary = Vocabulary(spellings, kinds, pieces)
        specials = {pieces[id_]: id_ for id_, kind in kinds.items() if kind == Kind.SPECIAL}
        self._specials = Specials(specials, added)
        roles: dict[Role, int] = {
            "bos": library.bos_id(),
            "eos": library.eos_id(),
            "pad": library.pad_id(),
            "unk": library.unk_id(),
        }
        self._rewrites = Rewrites(lambda text: library.normalize(text).replace(SPACE_MARK, " "))
        self._faithful = not model.normalizer_spec.remove_extra_whitespaces
        self._newline_stands_alone = (
            MODELS[model.trainer_spec.model_type] == "BPE"
            and model.trainer_spec.byte_fallback
            and self._faithful
            and not model.trainer_spec.treat_whitespace_as_suffix
            and not model.normalizer_spec.precompiled_charsmap
            and not any("\n" in piece and piece != "\n" for piece in pieces.values())
        )
        self.facts = Facts(
            "sentencepiece",
            MODELS[model.trainer_spec.model_type],
            self.vocabulary.size,
            specials,
            parses_specials=any(token.special for token in added),
            roles={role: pieces[id_] for role, id_ in roles.items() if id_ >= 0},
            normalizes=True,
            bytes_as="fallback" if model.trainer_spec.byte_fallback else None,
            unknown_id=library.unk_id(),
        )

    def with_added(self, tokens: Sequence[AddedToken]) -> "SentencePieceEngine":
        return SentencePieceEngine(self.data, [*self.added, *tokens])

    def priorities(self) -> dict[int, float]:
        return {id_: self.library.get_score(id_) for id_ in self.vocabulary.ordinary()}

    def _encode_plain(self, text: str) -> Tokenization:
        vocabulary, source = self.vocabulary, text.encode()
        if self._faithful:
            ids = self._plain_ids(text)
            spelled = b"".join(vocabulary.spell(ids))
            # A marker typed in the text comes back as a space, so it needs the offsets.
            if spans := align.by_spelling(source, spelled, vocabulary.lengths[ids]):
                return vocabulary.tokenization(source, ids, spans)
        ids, hints = self._ids_and_offsets(text)
        spellings = vocabulary.spell(ids)
        spelled = b"".join(spellings)
        normal = NormalizedText(text, self._rewrites, spelled, exact=False)
        found = align.by_offsets(
            normal.data, normal.forward(hints), spellings, vocabulary.heads[ids]
        )
        rewritten = align.is_rewritten(source, spelled)
        return vocabulary.tokenization(source, ids, normal.back(found), rewritten)

    def _ids_and_offsets(self, text: str) -> tuple[Ints, align.Spans]:
        if HAS_ARRAYS:
            found = self.library.encode(text, return_type="offset_mapping", return_bytes=True)
            return np.array(found["ids"], np.int64), align.as_columns(found["offsets"])
        serialized = self.library.encode(text, out_type="serialized_proto")
        pieces = SentencePieceText.FromString(serialized).pieces
        offsets = align.as_columns([(piece.begin, piece.end) for piece in pieces])
        return np.array([piece.id for piece in pieces], np.int64), offsets

    def _plain_ids(self, text: str) -> Ints:
        """The ids, encoded in parts where that changes none: the library slows on a long text."""
        parts = PART.findall(text) if self._newline_stands_alone else [text]
        encode = self.library.EncodeAsNumpy if HAS_ARRAYS else self.library.EncodeAsIds
        found = list(map(encode, parts or [""]))
        # Every part but the first starts with a newline, and gets a prefix that it should not.
        prefix = len(self.library.encode("\n")) - 1 if found[1:] else 0
        ids: Ints = np.concatenate([found[0], *(part[prefix:] for part in found[1:])])
        return ids.astype(np.int64)

    def decode(self, ids: list[int]) -> str:
        def is_literal(id_: int) -> bool:
            # The library decodes a control symbol to nothing, and knows no added token.
            return id_ >= self._size or bool(self.library.is_control(id_))

        return "".join(
            "".join(map(self.piece, run)) if literal else self.library.decode(list(run))
            for literal, run in groupby(ids, is_literal)
        )

    def _trace_plain(self, text: str) -> Trace:
        """The steps, by word. There is no pre-tokenizer, but no merge crosses a word's start."""
        ids, pieces = self.library.encode(text), self.library.EncodeAsPieces(text)
        starts = [n for n, piece in enumerate(pieces) if n == 0 or piece.startswith(SPACE_MARK)]
        words = []
        for start, end in zip(starts, [*starts[1:], len(ids)], strict=False):
            chosen = self._whole_characters(ids[start:end], pieces[start:end])
            word = "".join(chosen)
            if self.facts.model == "BPE":
                words.append(self._merge(word))
            elif self.facts.model == "Unigram":
                splits = self._scorer.splits(word, chosen)
                words.append(Word(word, "likeliest", ids[start:end], splits=splits))
            else:
                words.append(Word(word, "lookup", ids[start:end]))
        return Trace(self.library.normalize(text), words)

    def _whole_characters(self, ids: list[int], pieces: list[str]) -> list[str]:
        """The pieces, with byte tokens put back together into characters."""
        whole: list[str] = []
        pairs = zip(ids, pieces, strict=True)
        for as_bytes, run in groupby(pairs, lambda pair: self.library.is_byte(pair[0])):
            if as_bytes:
                whole += b"".join(self.vocabulary.spellings[id_] for id_, _ in run).decode()
            else:
                whole += [piece for _, piece in run]
        return whole

    @cached_property
    def _scores(self) -> dict[str, float]:
        library = self.library
        barred = (library.is_control, library.is_unknown, library.is_byte, library.is_unused)
        usable = (id_ for id_ in range(self._size) if not any(test(id_) for test in barred))
        return {self.piece(id_): library.get_score(id_) for id_ in usable}

    @cached_property
    def _scorer(self) -> Unigram:
        return Unigram(self._scores)

    @cached_property
    def _ranks(self) -> dict[str, int]:
        """Each piece's merge rank. The best score merges first."""
        places = {s: n for n, s in enumerate(sorted(set(self._scores.values()), reverse=True))}
        return {piece: places[score] for piece, score in self._scores.items()}

    @cached_property
    def _user_defined(self) -> Specials:
        pieces = enumerate(ModelProto.FromString(self.data).pieces)
        return Specials({p.piece: id_ for id_, p in pieces if KINDS.get(p.type) == Kind.ADDED})

    def _merge(self, word: str) -> Word:
        whole = self._user_defined.tokens

        def join(left: str, right: str) -> tuple[int, str] | None:
            if left in whole or right in whole or left + right not in self._ranks:
                return None
            return self._ranks[left + right], left + right

        stretches = self._user_defined.split(word, parse=True)
        symbols = [s for text, id_ in stretches for s in (text if id_ is None else [text])]
        parts, merges = merge_by_rank(symbols, join, str)
        unknown = self.piece(self.library.unk_id())
        fallbacks = {
            part: [f"<0x{byte:02X}>" for byte in part.encode()]
            if self.facts.bytes_as
            else [unknown]
            for part in parts
            if part not in self._ranks
        }
        pieces = [piece for part in parts for piece in fallbacks.get(part, [part])]
        fused = [p for n, p in enumerate(pieces) if pieces[max(n - 1, 0) : n + 1] != [unknown] * 2]
        ids = [self.library.piece_to_id(piece) for piece in fused]
        return Word(word, "merges", ids, symbols, merges, fallbacks=fallbacks)
