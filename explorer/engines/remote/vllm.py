"""The engine for vLLM, which gives each token's id and piece, but cannot list its vocabulary."""

from typing import Any

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import SPACE_MARK, Kind
from explorer.engines import byte_alphabet
from explorer.engines.engine import BYTE_PIECE, Encoded, Facts, ServedPrompt, wrapping_of
from explorer.engines.remote.server_engine import ServerEngine
from explorer.engines.span_search import located
from explorer.engines.special_names import UNKNOWN, looks_special
from explorer.engines.vocabulary import Vocabulary


class VllmEngine(ServerEngine):
    product = "vLLM"

    def read_model(self) -> None:
        # The pieces that have been seen so far, by id.
        self._pieces: dict[int, str] = {}
        sample = "".join(map(self.piece, self._text_ids("a qzxjk")))
        is_byte_level, self._prefix = "Ġ" in sample, "##" if "##" in sample else ""
        before, after = wrapping_of(self._text_ids)
        facts = Facts(
            "",
            "WordPiece" if self._prefix else "BPE" if is_byte_level else None,
            None,
            {self.piece(id_): id_ for id_ in (*before, *after)},
            roles={"bos": self.piece(before[0])} if before else {},
            wrapping=(before, after),
            bytes_as="alphabet" if is_byte_level else None,
        )
        limit = self.ask("/tokenize", {"prompt": "a"}).get(int, "max_model_len", default=0) or None
        source = "the server's max_model_len"
        self.set_facts(facts, remote=True, max_length=limit, max_length_source=source)

    def _ids(self, body: dict[str, Any]) -> list[int]:
        answer = self.ask("/tokenize", body | {"return_token_strs": True})
        ids, pieces = (
            answer.get(list[int], "tokens"),
            answer.get(list[str], "token_strs", default=[]),
        )
        if len(ids) != len(pieces):
            raise ExplorerError(f"The vLLM at {self.url} gives no pieces. Update it.")
        self._pieces.update(zip(ids, pieces, strict=True))
        return ids

    def _text_ids(self, text: str, wrap: bool = False) -> list[int]:
        return self._ids({"prompt": text, "add_special_tokens": wrap})

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Encoded:
        ids = self._text_ids(text)
        if parse is False and any(looks_special(self.piece(id_)) for id_ in set(ids)):
            raise ExplorerError("vLLM cannot read a special token as text. Let it parse them.")
        return self._located(text, ids)

    def render(self, request: dict[str, Any]) -> ServedPrompt:
        """The prompt that the ids spell, since vLLM gives no text for a chat."""
        ids = self._ids(request)
        text = b"".join(self._token(id_)[0] for id_ in ids).decode(errors="replace")
        return ServedPrompt(text, self._located(text, ids))

    def _located(self, text: str, ids: list[int]) -> Encoded:
        """Spans, by way of a vocabulary of just the tokens that are used."""
        used, places = np.unique(np.array(ids, np.int64), return_inverse=True)
        tokens = dict(enumerate(map(self._token, used.tolist()))) or {0: (b"", Kind.TEXT)}
        spellings = {place: spelling for place, (spelling, _) in tokens.items()}
        kinds = {place: kind for place, (_, kind) in tokens.items()}
        found = located(self.facts, Vocabulary(spellings, kinds, {}), text, places)
        return found._replace(ids=used[places])

    def _token(self, id_: int) -> tuple[bytes, Kind]:
        piece = self.piece(id_)
        if looks_special(piece):
            return piece.encode(), Kind.UNKNOWN if piece in UNKNOWN else Kind.SPECIAL
        if self.facts.bytes_as:
            return byte_alphabet.spelling(piece), Kind.TEXT
        if BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(piece[3:5]), Kind.BYTE
        return piece.removeprefix(self._prefix).replace(SPACE_MARK, " ").encode(), Kind.TEXT

    def piece(self, id_: int) -> str:
        if id_ not in self._pieces:
            self._pieces[id_] = self.decode([id_])
        return self._pieces[id_]

    def decode(self, ids: list[int]) -> str:
        return self.ask("/detokenize", {"tokens": ids}).get(str, "prompt")
