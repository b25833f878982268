"""`chat` on real servers, against the bare calls that it needs: python -m benchmarks.server

Run `make servers` first.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import requests

import explorer
from benchmarks.report import medians, target
from explorer.core.wording import plural
from tests.engines.remote import real, tiny_models
from tests.engines.remote.requests_to_try import with_a_call

Request = dict[str, Any]
TURNS = [
    {"role": ("user", "assistant")[turn % 2], "content": f"Turn {turn} is about a door. " * 20}
    for turn in range(7)
]
REQUESTS: dict[str, Request] = {
    "seven turns": {"messages": TURNS},
    "a tool call": with_a_call('{"thing": "door"}'),
}
EOS = 352
session = requests.Session()


def llama_server(url: str, request: Request, with_ids: bool) -> list[int]:
    prompt = session.post(f"{url}/apply-template", json=request).json()["prompt"]
    body: Request = {"content": prompt, "add_special": True}
    return session.post(f"{url}/tokenize", json=body).json()["tokens"] if with_ids else []


def ollama(url: str, request: Request, with_ids: bool) -> list[int]:
    body: Request = request | {"model": "chatml", "_debug_render_only": True}
    prompt = session.post(f"{url}/v1/chat/completions", json=body).json()["_debug_info"]
    # Ollama's ids run on into its reply, so an EOS keeps the two apart.
    body = {"model": "chatml", "prompt": prompt["rendered_template"] + "<|im_end|>"}
    body |= {"template": "{{ .Prompt }}", "stream": False, "options": {"num_predict": 1}}
    ids = session.post(f"{url}/api/generate", json=body).json()["context"] if with_ids else [EOS]
    return ids[: -1 - ids[::-1].index(EOS)]


def measure(name: str, bare: Callable[[Request, bool], list[int]]) -> None:
    tokenizer = explorer.load(name)

    def replay(needed: list[Request]) -> None:
        # Of a variant that only locates the messages, the text is enough.
        for request in needed:
            bare(request, request["messages"] == needed[0]["messages"])

    for label, request in REQUESTS.items():
        chat = partial(explorer.chat, tokenizer, request)
        if chat().ids != bare(request, True):
            raise SystemExit(f"The ids of {label} differ.")
        with patch.object(tokenizer.engine, "render", wraps=tokenizer.engine.render) as render:
            chat()
        needed = [call.args[0] for call in render.call_args_list]
        ours, theirs = medians(chat, partial(replay, needed), rounds=101)
        title = f"{tokenizer.facts.library}, {label}: chat / {plural(len(needed), 'bare prompt')}"
        target(title, ours / theirs, most=1.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model = tiny_models.write_gguf("chatml", Path(folder))
        with real.llama_server(model) as url:
            measure(f"server:{url}", partial(llama_server, url))
        with real.ollama(Path(folder)) as url:
            measure(f"server:{url}#chatml", partial(ollama, url))
