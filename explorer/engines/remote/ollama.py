"""The engine for Ollama. It has no route for ids, so llama.cpp encodes with its vocabulary."""

import re
import struct
from dataclasses import replace
from typing import Any

from explorer.core.errors import ExplorerError, explained
from explorer.engines import llama_client
from explorer.engines.engine import Encoded, Facts, ServedPrompt, ServerUnavailable
from explorer.engines.gguf import LlamaCppEngine
from explorer.engines.remote.server_engine import ServerEngine
from explorer.engines.span_search import located
from explorer.runtime import policy

BY_LLAMA_CPP = (
    "Ollama gives no ids. These are llama.cpp's for its vocabulary, "
    "and may differ for a model that Ollama runs without llama.cpp."
)
NO_IDS = f"Ollama gives no ids, so they need llama-cpp-python. {llama_client.INSTALL}"
ALWAYS_PROMPTS = "Ollama has no option to leave out the generation prompt."
STOP = re.compile(r'^stop +"(.+)"$', re.M)
# Only Ollama's own route takes these, or a tool call's arguments as an object.
NATIVE_KEYS = {"options", "think", "format", "keep_alive"}
# The numbers of GGUF's types, by their codes in `struct`.
TYPES = {"B": 0, "I": 4, "i": 5, "f": 6, "?": 7, "s": 8, "array": 9}
ARRAYS = {"tokens": "s", "merges": "s", "scores": "f", "precompiled_charsmap": "B"}


class OllamaEngine(ServerEngine):
    product = "Ollama"
    _can_render = True

    def read_model(self) -> None:
        shown = self.ask("/api/show", {"verbose": True})
        settings = shown.get(dict[str, Any], "model_info", default={})
        if not settings.get("tokenizer.ggml.tokens"):
            raise ExplorerError(f"{self.url} lists no vocabulary for {self.model}.")
        self._local = _llama_cpp(settings) if llama_client.is_installed() else None
        if self._local is None:
            self.set_facts(Facts("", None, None), notes=[NO_IDS], leaves_last_reply_open=True)
            return
        self.vocabulary, facts = self._local.vocabulary, self._local.facts
        stops = STOP.findall(shown.get(str, "parameters", default=""))
        ids = {*facts.stop_ids, *(facts.specials[stop] for stop in stops if stop in facts.specials)}
        facts = replace(facts, stop_ids=sorted(ids), stop_source="the server", is_gguf_file=False)
        self.set_facts(facts, notes=[BY_LLAMA_CPP], leaves_last_reply_open=True)

    @property
    def _encoder(self) -> LlamaCppEngine:
        if self._local is None:
            raise ServerUnavailable(NO_IDS)
        return self._local

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Encoded:
        return self._encoder.encode(text, parse, bos_eos)

    def piece(self, id_: int) -> str:
        return self._encoder.piece(id_)

    def decode(self, ids: list[int]) -> str:
        return self._encoder.decode(ids)

    def render(self, request: dict[str, Any]) -> ServedPrompt:
        prompt = self._prompt(request)
        notes = [ALWAYS_PROMPTS] if request.get("add_generation_prompt") is False else []
        if self._local is None:
            return ServedPrompt(prompt, None, notes)
        # Ollama adds BOS even to a prompt that starts with it.
        text, ids = self.with_wrapping(prompt), self._local.ids(prompt, wrap=True, parse=True)
        return ServedPrompt(text, located(self.facts, self._local.vocabulary, text, ids), notes)

    def _prompt(self, request: dict[str, Any]) -> str:
        """The rendered prompt. A version that cannot only render is held to one token."""
        body = {key: value for key, value in request.items() if key != "max_completion_tokens"}
        body |= {"stream": False, "_debug_render_only": True}
        if _is_native(request):
            options = request.get("options")
            options = options if isinstance(options, dict) else {}
            route, body = "/api/chat", body | {"options": options | {"num_predict": 1}}
        else:
            route, body = "/v1/chat/completions", body | {"max_tokens": 1}
        if self._can_render:
            answer = self.ask(route, body, policy.current().load_seconds)
            answer.get(str, "model")
            if "_debug_info" in answer.content:
                return answer.get(str, "_debug_info", "rendered_template", default="")
            self._can_render = False
        raise ExplorerError(
            f"The Ollama at {self.url} cannot show a prompt without running the model: "
            "it lacks the option _debug_render_only. Update Ollama."
        )


def _is_native(request: dict[str, Any]) -> bool:
    calls = (call for message in request["messages"] for call in message.get("tool_calls", ()))
    as_objects = any(isinstance(call.get("function", {}).get("arguments"), dict) for call in calls)
    return as_objects or bool(NATIVE_KEYS & request.keys())


def _llama_cpp(settings: dict[str, Any]) -> LlamaCppEngine:
    """llama.cpp on a GGUF file of these settings. Any architecture will do for a vocabulary."""
    stated = (item for item in settings.items() if item[1] is not None)
    kept = {key: value for key, value in stated if key.startswith("tokenizer.ggml.")}
    kept["general.architecture"] = "llama"
    with explained("Ollama lists a vocabulary that cannot be read", "Update Ollama."):
        entries = [_packed("s", key) + _typed(key, value) for key, value in kept.items()]
        tokens = [token.encode() for token in kept["tokenizer.ggml.tokens"]]
    data = b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + b"".join(entries)
    return LlamaCppEngine(data + bytes(-len(data) % 32), kept | {"tokenizer.ggml.tokens": tokens})


def _typed(key: str, value: Any) -> bytes:
    if isinstance(value, list):
        code = ARRAYS.get(key.rpartition(".")[2], "i")
        head = struct.pack("<IIQ", TYPES["array"], TYPES[code], len(value))
        return head + b"".join(_packed(code, item) for item in value)
    code = "?" if isinstance(value, bool) else "s" if isinstance(value, str) else "I"
    return struct.pack("<I", TYPES[code]) + _packed(code, value)


def _packed(code: str, value: Any) -> bytes:
    if code == "s":
        data = str(value).encode()
        return struct.pack("<Q", len(data)) + data
    return struct.pack(f"<{code}", value)
