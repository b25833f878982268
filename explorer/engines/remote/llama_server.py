"""The engine for llama.cpp's llama-server."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from typing_extensions import TypedDict

from explorer.core.errors import ExplorerError, ServerFailed, ServerRefused
from explorer.core.tokens import Kind
from explorer.engines.engine import ServedPrompt, wrapping_of
from explorer.engines.gguf import BPE, llama_facts
from explorer.engines.remote.connection import Answer, Connection
from explorer.engines.remote.server_engine import SAMPLE, ServerEngine
from explorer.engines.special_names import UNKNOWN
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime import policy

# Special tokens have one. To try every token would take the server many seconds.
BRACKET = re.compile("<|\\[|◁".encode())
# No merge makes a token like <think>, so one that is not special was added.
TAG = re.compile(r"[<\[].*[A-Za-z].*[>\]]")
ALL_BYTES = [bytes([byte]) for byte in range(256)]
# A busy server makes a completion wait for a free slot.
STOP_IDS_SECONDS = 3


class _Token(TypedDict):
    # A piece that is not UTF-8 comes as a list of bytes.
    piece: str | list[int]


class _Bias(TypedDict):
    token: int
    bias: float | None


class LlamaServerEngine(ServerEngine):
    product = "llama-server"
    can_escape_specials = True
    vocabulary: Vocabulary

    def _props(self) -> Answer:
        # A server of several models loads this one first.
        seconds = policy.current().load_seconds
        return self.connection.ask(f"/props?model={quote(self.model)}", seconds=seconds)

    def fingerprint(self) -> object:
        props = self._props().get(dict[str, Any]) | {"is_sleeping": None}
        return props, self._ids(SAMPLE, wrap=True)

    def read_model(self) -> None:
        props = self._props()
        models = self.connection.ask("/v1/models")
        listed = models.get(list[dict[str, Any]], "data")
        own = models._replace(content=max(listed, key=lambda one: one.get("id") == self.model))
        size, type_ = (own.get(int, "meta", key) for key in ("n_vocab", "vocab_type"))
        self.vocabulary = self._vocabulary(min(size, policy.current().highest_id), type_)
        names = {role: props.get(str, f"{role}_token", default="") for role in ("bos", "eos")}
        stop_ids = self._stop_ids()
        self.set_facts(
            llama_facts(self.vocabulary, type_, wrapping=wrapping_of(self._ids)),
            roles={role: name for role, name in names.items() if name},
            stop_ids=stop_ids,
            stop_source="the server" if stop_ids else None,
            notes=[] if stop_ids else ["The server gave no stop ids. It may be busy."],
            max_length=props.get(int, "default_generation_settings", "n_ctx", default=0) or None,
            max_length_source="the server's n_ctx",
            leaves_last_reply_open=self._prefills(),
        )

    def _prefills(self) -> bool:
        """Whether a last assistant message is left open. --no-prefill-assistant closes it."""
        chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
        with suppress(ServerRefused, ServerFailed):
            return self._rendered({"messages": chat}).endswith("Hello")
        return True

    def _vocabulary(self, size: int, type_: int) -> Vocabulary:
        """The vocabulary. The server lists no kinds, so they are found from how it encodes."""
        spellings = self._spellings(list(range(size)))
        texts = {n: s.decode(errors="ignore") for n, s in enumerate(spellings) if BRACKET.search(s)}
        parsed, plain = (set(self._ids([*texts.values()], parse=on)) for on in (True, False))
        kinds = {n: Kind.ADDED for n in texts if n in plain and TAG.fullmatch(texts[n])}
        for id_ in sorted((parsed - plain).intersection(texts)):
            kinds[id_] = Kind.UNKNOWN if texts[id_] in UNKNOWN and type_ != BPE else Kind.SPECIAL
        pieces: dict[int, str] = {}
        for start, spelling in enumerate(spellings):
            if spelling == b"\0" and type_ != BPE and spellings[start : start + 256] == ALL_BYTES:
                pieces = {start + byte: f"<0x{byte:02X}>" for byte in range(256)}
        kinds |= dict.fromkeys(pieces, Kind.BYTE)
        return Vocabulary(dict(enumerate(spellings)), kinds, pieces)

    def _spellings(self, ids: list[int]) -> list[bytes]:
        """The bytes of these ids, from /tokenize, which passes ids through."""
        body = {"content": ids, "with_pieces": True}
        tokens = self.ask("/tokenize", body).get(list[_Token], "tokens")
        pieces = (token["piece"] for token in tokens)
        return [piece.encode() if isinstance(piece, str) else bytes(piece) for piece in pieces]

    def _stop_ids(self) -> list[int]:
        """The stop ids, which a completion of one token lists as banned under `ignore_eos`."""
        body = {"prompt": "a", "n_predict": 1, "ignore_eos": True}
        body["grammar"] = 'root ::= "a"'  # The server fails on a completion that is not UTF-8.
        # A connection of its own, so that a timeout here does not fail the next calls.
        own = Connection(self.connection.address)
        with suppress(ExplorerError):
            answer = own.ask("/completion", body | {"model": self.model}, STOP_IDS_SECONDS)
            biases = answer.get(list[_Bias], "generation_settings", "logit_bias")
            return sorted({bias["token"] for bias in biases if bias["bias"] is None})
        return []

    def _ids(self, content: str | list[str], wrap: bool = False, parse: bool = True) -> list[int]:
        body = {"content": content, "add_special": wrap, "parse_special": parse}
        return self.ask("/tokenize", body).get(list[int], "tokens")

    def text_ids(self, text: str, parse: bool) -> list[int]:
        return self._ids(text, parse=parse)

    def _rendered(self, request: dict[str, Any]) -> str:
        return self.ask("/apply-template", request).get(str, "prompt")

    def prompt(self, request: dict[str, Any]) -> ServedPrompt:
        # The rendering leaves out the BOS that `add_special` then puts back.
        rendered = self._rendered(request)
        text, ids = self.with_wrapping(rendered), self._ids(rendered, wrap=True)
        self.require_sound(rendered, ids[sum(map(len, self.facts.wrapping or ())) :])
        return ServedPrompt(self.located(text, ids), self.facts.max_length)
