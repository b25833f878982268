"""The engine for Ollama.

It has no route that only tokenizes, and runs some models on llama.cpp and others on an engine of
its own, whose ids differ. So a text is completed by one token: the answer has Ollama's own ids of
the text, and its own count, which takes in BOS and EOS.
"""

import re
from typing import Any

from explorer.core.errors import ExplorerError, ServerFailed, ServerUnavailable
from explorer.core.tokens import SPACE_MARK, Kind
from explorer.engines import byte_alphabet
from explorer.engines.engine import ROLES, ServedPrompt
from explorer.engines.gguf import BPE, SPM, UNIGRAM, WORDPIECE, llama_facts, named_ids
from explorer.engines.remote.connection import Answer
from explorer.engines.remote.server_engine import ServerEngine
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime import policy

ALWAYS_PROMPTS = "Ollama has no option to leave out the generation prompt."
STOP = re.compile(r'^stop +"(.+)"$', re.M)
# Only Ollama's own route takes these, or a tool call's arguments as an object.
NATIVE_KEYS = {"options", "think", "format", "keep_alive"}
# By GGUF's name for a tokenizer's model, and its number for a type of token.
TYPES = {"gpt2": BPE, "bert": WORDPIECE, "t5": UNIGRAM}
KINDS = {2: Kind.UNKNOWN, 3: Kind.SPECIAL, 4: Kind.ADDED, 6: Kind.BYTE}
# Their count of a prompt leaves out the tokens that were cached.
MISCOUNTING_VERSIONS = ("0.30.0", "0.30.1")


class OllamaEngine(ServerEngine):
    product = "Ollama"
    vocabulary: Vocabulary

    def fingerprint(self) -> object:
        version = self.connection.ask("/api/version").get(str, "version")
        if version in MISCOUNTING_VERSIONS:
            raise ServerUnavailable(f"Ollama {version} at {self.url} miscounts prompts. Update it.")
        return version, self._entry_in("/api/tags").get("digest")

    def _entry_in(self, route: str) -> dict[str, Any]:
        """This model's entry in a list of models. It is empty if the list lacks the model."""
        models = self.connection.ask(route).get(list[dict[str, Any]], "models", default=[])
        return next((one for one in models if one.get("name") == self.model), {})

    def read_model(self) -> None:
        shown = self.ask("/api/show", {"verbose": True})
        settings = shown.get(dict[str, Any], "model_info", default={})
        if not settings.get("tokenizer.ggml.tokens"):
            raise ExplorerError(f"{self.url} lists no vocabulary for {self.model}.")
        type_ = TYPES.get(settings.get("tokenizer.ggml.model", ""), SPM)
        self.vocabulary = vocabulary = _vocabulary(settings, type_)
        self._named, self._can_render = named_ids(settings, vocabulary.size), True
        if "eos" not in self._named:
            raise ExplorerError(
                f"{self.model} has no EOS token, so {self.url} cannot give its ids."
            )
        self._adds_eos = bool(settings.get("tokenizer.ggml.add_eos_token"))
        stops = {self._named["eos"], *(settings.get("tokenizer.ggml.eos_token_ids") or ())}
        stops |= {settings.get(f"tokenizer.ggml.{end}_token_id") for end in ("eot", "eom")}
        stops |= set(map(vocabulary.id_of, STOP.findall(shown.get(str, "parameters", default=""))))
        self.set_facts(
            llama_facts(vocabulary, type_),
            roles={role: self.piece(self._named[role]) for role in ROLES if role in self._named},
            stop_ids=sorted(stops & vocabulary.kinds.keys() | {self._named["eos"]}),
            stop_source="the server",
            max_length_source="the server's context length",
            leaves_last_reply_open=True,
        )
        self.text_ids("a", True)
        if self.facts.wrapping is None:
            raise ServerFailed(f"{self.url} gives a count that its ids do not fit. Update Ollama.")

    def text_ids(self, text: str, parse: bool) -> list[int]:
        return self._evaluate(text, {})[0]

    def _evaluate(self, text: str, options: dict[str, Any]) -> tuple[list[int], int | None]:
        """The text's ids, and the context's length under a request's options.

        A restart can change BOS and the context, and only a loaded model shows either. So this
        also keeps those two facts current.
        """
        # The answer has the ids of prompt and reply as one text. An EOS between keeps them apart.
        eos = self._named["eos"]
        body = {"prompt": text + self.piece(eos), "template": "{{ .Prompt }}", "stream": False}
        # An empty context keeps out a Modelfile's MESSAGE lines.
        more = {"options": options | {"num_predict": 1}, "context": []}
        answer = self.ask("/api/generate", body | more, policy.current().load_seconds)
        both = answer.get(list[int], "context", default=[])
        if eos not in both:
            raise ServerFailed(f"{self.url} gives no ids for a text. See its log.")
        ids = both[: -1 - both[::-1].index(eos)]
        context = self._entry_in("/api/ps").get("context_length")
        count = answer.get(int, "prompt_eval_count")
        added, wrapping = count - len(ids) - 1, self.facts.wrapping
        if 0 <= added <= 2 and count + 1 < (context or count + 2):  # Nothing was truncated.
            after = [eos] if added and self._adds_eos else []
            wrapping = [self._named.get("bos", eos)] * (added - len(after)), after
        limit = self.facts.max_length if "num_ctx" in options else context or self.facts.max_length
        if (wrapping, limit) != (self.facts.wrapping, self.facts.max_length):
            self.set_facts(self.facts, wrapping=wrapping, max_length=limit)
        return ids, context or options.get("num_ctx") or limit

    def prompt(self, request: dict[str, Any]) -> ServedPrompt:
        text = self._rendered(request)
        ids, context = self._evaluate(text, _options(request))
        before, after = self.facts.wrapping or ((), ())
        # Whether a second BOS is added depends on the version and the template, so Ollama counts.
        if before and ids[:1] == before and self._count(request) == len(ids) + len(after):
            text, ids = text.removeprefix(self.piece(before[0])), ids[1:]
        text = self.with_wrapping(text)
        notes = [ALWAYS_PROMPTS] if request.get("add_generation_prompt") is False else []
        return ServedPrompt(self.located(text, [*before, *ids, *after]), context, notes)

    def _chat(self, request: dict[str, Any], **more: Any) -> Answer:
        """Sends a request, with its reply held to one token."""
        body = {key: value for key, value in request.items() if key != "max_completion_tokens"}
        body |= {"stream": False, **more}
        if _is_native(request):
            route, body = "/api/chat", body | {"options": _options(request) | {"num_predict": 1}}
        else:
            route, body = "/v1/chat/completions", body | {"max_tokens": 1}
        return self.ask(route, body, policy.current().load_seconds)

    def _count(self, request: dict[str, Any]) -> int:
        path = ["prompt_eval_count"] if _is_native(request) else ["usage", "prompt_tokens"]
        return self._chat(request).get(int, *path)

    def _rendered(self, request: dict[str, Any]) -> str:
        if self._can_render:
            answer = self._chat(request, _debug_render_only=True)
            answer.get(str, "model")
            if "_debug_info" in answer.content:
                return answer.get(str, "_debug_info", "rendered_template", default="")
            self._can_render = False
        raise ServerUnavailable(
            f"The Ollama at {self.url} cannot show a prompt: it lacks the option "
            "_debug_render_only. Update Ollama."
        )


def _options(request: dict[str, Any]) -> dict[str, Any]:
    options = request.get("options")
    return options if isinstance(options, dict) else {}


def _is_native(request: dict[str, Any]) -> bool:
    calls = (call for message in request["messages"] for call in message.get("tool_calls", ()))
    as_objects = any(isinstance(call.get("function", {}).get("arguments"), dict) for call in calls)
    return as_objects or bool(NATIVE_KEYS & request.keys())


def _vocabulary(settings: dict[str, Any], type_: int) -> Vocabulary:
    pieces = dict(enumerate(settings["tokenizer.ggml.tokens"]))
    numbers = settings.get("tokenizer.ggml.token_type") or ()
    kinds = {id_: KINDS[number] for id_, number in enumerate(numbers) if number in KINDS}

    def spelling(id_: int, piece: str) -> bytes:
        if kinds.get(id_) == Kind.BYTE:
            return bytes.fromhex(piece[3:5])
        if id_ in kinds:
            return piece.encode()
        if type_ == BPE:
            return byte_alphabet.spelling(piece)
        return piece.replace(SPACE_MARK, " ").encode()

    return Vocabulary({id_: spelling(id_, piece) for id_, piece in pieces.items()}, kinds, pieces)
