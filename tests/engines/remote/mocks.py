"""Mocks of llama-server, Ollama, vLLM and SGLang, on loopback, for the tiny models.

    with LlamaServer(folder) as mock:
        explorer.load(mock.name)

test_real.py holds the first two to the real servers' answers. The others follow their source.
"""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import tokenizers

from explorer.engines import byte_alphabet
from explorer.engines.transformers_internals import chat_template_utils
from tests.engines.remote import tiny_models

# All that llama-server keeps of a tool.
TOOL_KEYS = ("name", "description", "parameters")


class Refusal(Exception):
    """An HTTP status and a message."""


class Model:
    def __init__(self, name: str, parent: Path) -> None:
        self.name, self.folder = name, tiny_models.checkpoint(name, parent)
        self.library = tokenizers.Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self.is_spm = name == "inst"
        self.bos, self.eos = ("<s>", "</s>") if self.is_spm else ("<|endoftext|>", "<|im_end|>")
        self.template = tiny_models.MODELS[name][1]
        self.stops = [2] if self.is_spm else [350, 352]
        self._plain = tokenizers.Tokenizer.from_str(self.library.to_str())
        self._plain.encode_special_tokens = True

    def llama_ids(self, text: str, parse: bool = True, wrap: bool = False) -> list[int]:
        return (self.library if parse else self._plain).encode(text, add_special_tokens=wrap).ids

    def spelling(self, id_: int) -> bytes:
        if (piece := self.library.id_to_token(id_)) is None:
            raise Refusal(500, "vector::_M_range_check")
        if not self.is_spm:
            return byte_alphabet.spelling(piece)
        return bytes.fromhex(piece[3:5]) if piece[:3] == "<0x" else piece.replace("▁", " ").encode()

    def jinja(self, messages: list[dict], **variables) -> str:
        texts, _ = chat_template_utils().render_jinja_template(
            [messages],
            chat_template=self.template,
            bos_token=self.bos,
            eos_token=self.eos,
            **variables,
        )
        return texts[0]


class Mock:
    """`calls` has each call's route, body and key. `instead` answers in the server's place."""

    def __init__(self, parent: Path, *names: str, key: str | None = None) -> None:
        self.models = {name: Model(name, parent) for name in names or ["chatml"]}
        self.parent, self.key, self.calls, self.instead = parent, key, [], None
        # What a restart may change.
        self.context, self.adds_bos = tiny_models.CONTEXT, True
        self.connections = 0
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.name = f"server:{self.url}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self._http.shutdown()
        self._http.server_close()

    def model(self, body: dict) -> Model:
        name = body.get("model", next(iter(self.models))).removesuffix(":latest")
        if (found := self.models.get(name.removesuffix(".gguf"))) is None:
            raise Refusal(404, f"model '{name}' not found")
        return found

    def answer(self, route: str, body: dict, key: str | None) -> tuple[int, object]:
        try:
            if self.key and key != f"Bearer {self.key}":
                raise Refusal(401, "Invalid API Key")
            if not (method := getattr(self, re.sub(r"\W", "_", route.partition("?")[0][1:]), None)):
                raise Refusal(404, "File Not Found")
            return 200, method(body)
        except Refusal as refusal:
            return refusal.args[0], {"error": {"message": refusal.args[1]}}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def setup(self) -> None:
        self.server.mock.connections += 1
        super().setup()

    def do_POST(self) -> None:
        mock, key = self.server.mock, self.headers["Authorization"]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        mock.calls.append((self.path, body, key))
        instead = mock.instead and mock.instead(self.path, body)
        status, content, *headers = instead or mock.answer(self.path, body, key)
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for header in (("Content-Length", len(data)), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_) -> None:
        pass


def _parsed(message: dict) -> dict:
    """A message with its content parts joined, and its calls' arguments as objects."""
    content, calls = message.get("content") or "", []
    for call in message.get("tool_calls", ()):
        given = call["function"]["arguments"]
        arguments = json.loads(given) if isinstance(given, str) else given
        calls.append({**call, "function": {**call["function"], "arguments": arguments}})
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    return {**message, "content": text, "tool_calls": calls}


class LlamaServer(Mock):
    prefills, aliases = True, ()

    def v1_models(self, body):
        listed = []
        for name, model in self.models.items():
            meta = {"n_vocab": model.library.get_vocab_size(), "vocab_type": 2 - model.is_spm}
            listed.append({"id": f"{name}.gguf", "owned_by": "llamacpp", "meta": meta})
            listed[-1]["aliases"] = list(self.aliases)
        return {"data": listed}

    def props(self, body):
        names = {"bos_token": self.model(body).bos, "eos_token": self.model(body).eos}
        names["chat_template"] = self.model(body).template
        return names | {"default_generation_settings": {"n_ctx": self.context}}

    def tokenize(self, body):
        model, content, ids = self.model(body), body["content"], []
        for part in content if isinstance(content, list) else [content]:
            options = (
                body.get("parse_special", True),
                self.adds_bos and body.get("add_special", False),
            )
            ids += [part] if isinstance(part, int) else model.llama_ids(part, *options)
        if not body.get("with_pieces"):
            return {"tokens": ids}

        def piece(data):
            text = data.decode(errors="ignore")
            return text if text.encode() == data else list(data)

        return {"tokens": [{"id": id_, "piece": piece(model.spelling(id_))} for id_ in ids]}

    def detokenize(self, body):
        data = b"".join(map(self.model(body).spelling, body["tokens"]))
        return {"content": data.decode(errors="replace")}

    def completion(self, body):
        biases = [{"bias": None, "token": id_} for id_ in self.model(body).stops]
        return {"generation_settings": {"logit_bias": biases}}

    def apply_template(self, body):
        model, messages = self.model(body), list(map(_parsed, body["messages"]))
        messages = [m | {"role": m["role"].replace("developer", "system")} for m in messages]
        if [message["role"] for message in messages[-2:]] == ["assistant"] * 2:
            raise Refusal(400, "Cannot have 2 or more assistant messages at the end of the list.")
        last = messages.pop() if self.prefills and messages[-1]["role"] == "assistant" else None
        tools = [
            {"type": "function", "function": {k: tool["function"].get(k, "") for k in TOOL_KEYS}}
            for tool in body.get("tools", ())
        ]
        generate = bool(last) or body.get("add_generation_prompt", True)
        text = model.jinja(messages, tools=tools, add_generation_prompt=generate)
        return {"prompt": text.removeprefix("<s>") + (last["content"] if last else "")}

    def v1_chat_completions(self, body):
        ids = self.model(body).llama_ids(self.apply_template(body)["prompt"], wrap=True)
        return {"usage": {"prompt_tokens": len(ids)}}


class Ollama(Mock):
    """It has "chatml" with tiny_models.MODELFILES' template, and "inst" with Ollama's default."""

    can_render_only, version, strips_bos = True, "0.24.0", False
    # What the model replies, and what its engine does to a text that llama.cpp does not.
    reply, alter = "t", staticmethod(str)

    def v1_models(self, body):
        return {"data": [{"id": f"{name}:latest", "owned_by": "library"} for name in self.models]}

    def api_version(self, body):
        return {"version": self.version}

    def api_tags(self, body):
        models = self.models.items()
        return {"models": [{"name": f"{name}:latest", "digest": one.name} for name, one in models]}

    def api_ps(self, body):
        return {"models": [{"name": self.loaded[0], "context_length": self.loaded[1]}]}

    def _count(self, body, text):
        self.loaded = body["model"], body.get("options", {}).get("num_ctx", self.context)
        ids = self.model(body).llama_ids(self.alter(text), wrap=self.adds_bos)
        return min(len(ids), self.loaded[1])

    def api_generate(self, body):
        ids = self.model(body).llama_ids(self.alter(body["prompt"]) + self.reply)
        count = self._count(body, body["prompt"])
        return {"context": ids, "prompt_eval_count": count}

    def api_show(self, body):
        name = self.model(body).name
        fields = gguf.GGUFReader(tiny_models.write_gguf(name, self.parent)).fields
        settings = {key: field.contents() for key, field in fields.items() if ".ggml." in key}
        stop = {"parameters": 'stop                           "<|im_start|>"'}
        return {"model_info": settings} | (stop if name == "chatml" else {})

    def v1_chat_completions(self, body):
        for call in (c for message in body["messages"] for c in message.get("tool_calls", ())):
            if not isinstance(call["function"]["arguments"], str):
                raise Refusal(400, "json: cannot unmarshal object into Go struct field")
        messages = []
        for message in body["messages"]:
            parts = message["content"] if isinstance(message.get("content"), list) else None
            messages += [message | {"content": p["text"]} for p in parts] if parts else [message]
        answer = self.api_chat(body | {"messages": messages})
        count = answer.pop("prompt_eval_count", 0)
        return answer | {"usage": {"prompt_tokens": count}}

    def api_chat(self, body):
        model, messages = self.model(body), []
        if body.get("tools") and model.is_spm:
            raise Refusal(400, f"registry.ollama.ai/library/{body['model']} does not support tools")
        for message in map(_parsed, body["messages"]):
            if messages and messages[-1]["role"] == message["role"] != "tool":
                messages[-1]["content"] += "\n\n" + message["content"]
            else:
                messages.append(message)
        if model.is_spm:
            text = "".join(m["content"] for m in messages if m["role"] in ("user", "assistant"))
        else:
            text = _go_template(messages, body.get("tools", ()))
        if body.get("_debug_render_only") and self.can_render_only:
            return {"model": body["model"], "_debug_info": {"rendered_template": text}}
        text = text.removeprefix("<s>") if self.strips_bos else text
        return {"model": body["model"], "prompt_eval_count": self._count(body, text)}


def _go_template(messages: list[dict], tools: list[dict]) -> str:
    text = "".join(f"<|im_start|>tool\n{tool['function']['name']}<|im_end|>\n" for tool in tools)
    for message in messages:
        text += f"<|im_start|>{message['role']}\n{message['content']}"
        for call in (call["function"] for call in message["tool_calls"]):
            arguments = json.dumps(call["arguments"], separators=(",", ":"))
            text += f'{{"name": "{call["name"]}", "arguments": {arguments}}}'
        if message is not messages[-1]:
            text += "<|im_end|>\n"
        elif message["role"] != "assistant":
            text += "<|im_end|>\n<|im_start|>assistant\n"
    return text


class Vllm(Mock):
    """As in vLLM's entrypoints/serve/tokenize, which hands over to transformers."""

    parses_tools, excludes_unused_tools, is_tekken, longest = True, False, False, 131_072

    def v1_models(self, body):
        return {"data": [{"id": name, "owned_by": "vllm"} for name in self.models]}

    def tokenize(self, body):
        model, text = self.model(body), body.get("prompt")
        if text is None:
            generate = body.get("add_generation_prompt", True)
            keeps_open = body.get("continue_final_message")
            if generate and keeps_open:
                raise Refusal(400, "Cannot set both `continue_final_message` and the other.")
            text = model.jinja(
                list(map(_parsed, body["messages"])),
                tools=body.get("tools"),
                add_generation_prompt=generate,
                continue_final_message=bool(keeps_open),
            )
        wrap = self.adds_bos and body.get("add_special_tokens", "prompt" in body)
        found = model.library.encode(text, add_special_tokens=wrap)
        if len(found) > self.longest:
            raise Refusal(400, f"This model's maximum context length is {self.longest} tokens.")
        pieces = list(map(model.library.id_to_token, found.ids))
        if self.is_tekken:
            pieces = [model.spelling(id_).decode(errors="replace") for id_ in found.ids]
        pieces = pieces if body.get("return_token_strs") else None
        sizes = {"count": len(found), "max_model_len": self.context}
        return sizes | {"tokens": found.ids, "token_strs": pieces}

    def detokenize(self, body):
        return {"prompt": self.model(body).library.decode(body["tokens"], False)}

    def v1_chat_completions(self, body):
        if body.get("tool_choice") == "none":
            body = body | {"tools": None} if self.excludes_unused_tools else body
        elif body.get("tools") and not self.parses_tools:
            raise Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice')
        return {"usage": {"prompt_tokens": self.tokenize(body)["count"]}}


class Sglang(Vllm):
    """As in SGLang's entrypoints/openai/serving_tokenize.py and serving_chat.py."""

    def v1_models(self, body):
        card = {"owned_by": "sglang", "max_model_len": self.context}
        return {"data": [card | {"id": name} for name in self.models]}

    def tokenize(self, body):
        *earlier, last = body.get("messages") or [{}]
        if last.get("role") == "assistant" and "add_generation_prompt" not in body:
            body = body | {"messages": [*earlier, last | {"role": "user"}]}
        found = super().tokenize(body)
        return {"tokens": found["tokens"], "count": found["count"], "max_model_len": 10**9}

    def detokenize(self, body):
        skips = body.get("skip_special_tokens", True)
        return {"text": self.model(body).library.decode_batch(body["tokens"], skips)}
