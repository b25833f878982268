"""The engine for vLLM, which gives each token's id and piece, but cannot list its vocabulary."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from explorer.core.errors import ServerFailed, ServerRefused
from explorer.core.tokens import BROKEN, SPACE_MARK, Kind, Tokenization
from explorer.engines import byte_alphabet
from explorer.engines.engine import BYTE_PIECE, Facts, ServedPrompt, wrapping_of
from explorer.engines.remote.server_engine import SAMPLE, ServerEngine
from explorer.engines.span_search import located
from explorer.engines.special_names import UNKNOWN, looks_special
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime import policy

Token = tuple[bytes, Kind]
# So many tokens that each hold part of a character are joined at most, to find whole ones.
LONGEST_GROUP = 32


class VllmEngine(ServerEngine):
    product = "vLLM"
    # The pieces that have been seen so far, by id.
    _pieces: dict[int, str]

    def fingerprint(self) -> object:
        answer = self.ask("/tokenize", {"prompt": SAMPLE})
        # Its template cannot be read, but a restart that changes it shows in a chat's ids.
        chat = None
        with suppress(ServerRefused, ServerFailed):
            chat = self.ask("/tokenize", {"messages": [{"role": "user", "content": "a"}]}).content
        return answer.get(list[int], "tokens"), chat, self._context()

    def _context(self) -> int | None:
        return self.ask("/tokenize", {"prompt": "a"}).get(int, "max_model_len", default=0) or None

    def read_model(self) -> None:
        self._pieces, self._text_of = {}, lru_cache(10_000)(self._decode_in_context)
        self._letter = self._text_ids("a")
        sample = "".join(map(self.piece, self._text_ids("a qzxjk")))
        is_byte_level, self._prefix = "Ġ" in sample, "##" if "##" in sample else ""
        self._space = SPACE_MARK if SPACE_MARK in sample else " "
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
        source = "the server's max_model_len"
        self.set_facts(facts, max_length=self._context(), max_length_source=source)

    def _ids(self, body: dict[str, Any]) -> list[int]:
        """The ids that /tokenize gives for a text or a chat. Their pieces are remembered."""
        answer = self.ask("/tokenize", body | {"return_token_strs": True})
        ids = answer.get(list[int], "tokens")
        pieces = answer.get(list[str], "token_strs", default=[])
        if len(ids) != len(pieces):
            raise ServerFailed(f"The vLLM at {self.url} gives no pieces. Update it.")
        self._pieces.update(zip(ids, pieces, strict=True))
        return ids

    def _text_ids(self, text: str, wrap: bool = False) -> list[int]:
        return self._ids({"prompt": text, "add_special_tokens": wrap})

    def text_ids(self, text: str, parse: bool) -> list[int]:
        return self._text_ids(text)

    def prompt(self, request: dict[str, Any]) -> ServedPrompt:
        """The prompt that the ids spell, since the server gives no text for a chat."""
        ids = self._chat_ids(request)
        self.require_sound("a chat", ids)
        text = b"".join(spelling for spelling, _ in self._tokens(ids)).decode(errors="replace")
        return ServedPrompt(self.located(text, ids), self.facts.max_length)

    def _chat_ids(self, request: dict[str, Any]) -> list[int]:
        ids = self._ids(request)
        if not request.get("tools") or len(ids) >= (self.facts.max_length or 0):
            return ids
        # /tokenize renders any tools. The chat route may refuse them, or leave them out.
        body = request | {"max_completion_tokens": 1, "stream": False, "stream_options": None}
        answer = self.ask("/v1/chat/completions", body, policy.current().load_seconds)
        count = answer.get(int, "usage", "prompt_tokens")
        if count != len(ids):
            ids = self._ids(request | {"tools": None})
        if count != len(ids):
            raise ServerFailed(
                f"{self.url} feeds its model {count:,} tokens for this request, but its /tokenize "
                "gives another prompt. Update vLLM."
            )
        return ids

    def located(self, text: str, ids: list[int]) -> Tokenization:
        """The ids with their spans, found through a vocabulary of just the tokens that are used."""
        self.require_sound(text, ids)
        tokens = self._tokens(ids)
        places = {token: n for n, token in enumerate(dict.fromkeys([(b"", Kind.TEXT), *tokens]))}
        spellings = {place: spelling for (spelling, _), place in places.items()}
        kinds = {place: kind for (_, kind), place in places.items()}
        used = np.array([places[token] for token in tokens], np.int64)
        found = located(self.facts, Vocabulary(spellings, kinds, {}), text, used)
        return replace(found, ids=np.array(ids, np.int64), piece_of=self.piece)

    def _tokens(self, ids: list[int]) -> list[Token]:
        """Each id's bytes and kind.

        Part of a character may come as U+FFFD. Such tokens are decoded together until they spell
        whole characters, and the first one gets them all.
        """
        known = {id_: self._token(id_) for id_ in set(ids)}
        tokens = [known[id_] for id_ in ids]
        start = None
        for at, (_, kind) in enumerate(tokens):
            if kind != Kind.PARTIAL:
                continue
            start = at if start is None else start
            text = self._text_of(*ids[start : at + 1])
            goes_on = at + 1 < len(ids) and known[ids[at + 1]][1] == Kind.PARTIAL
            tokens[at] = b"", kind
            if not (text.endswith(BROKEN) and goes_on and at - start < LONGEST_GROUP):
                tokens[start], start = (text.encode(), kind), None
        return tokens

    def _token(self, id_: int) -> Token:
        piece = self.piece(id_)
        if looks_special(piece):
            return piece.encode(), Kind.UNKNOWN if piece in UNKNOWN else Kind.SPECIAL
        if self.facts.bytes_as:
            return byte_alphabet.spelling(piece), Kind.TEXT
        if BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(piece[3:5]), Kind.BYTE
        spelling = piece.removeprefix(self._prefix).replace(self._space, " ").encode()
        return spelling, Kind.PARTIAL if BROKEN in piece else Kind.TEXT

    def _decode_in_context(self, *ids: int) -> str:
        """The text of these ids after a letter, since a decoder may strip a leading space."""
        return self.decode([*self._letter, *ids]).removeprefix("a")

    def piece(self, id_: int) -> str:
        return self._pieces.get(id_) or self._text_of(id_)

    def decode(self, ids: list[int]) -> str:
        return self.ask("/detokenize", {"tokens": ids}).get(str, "prompt")
