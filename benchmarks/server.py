"""`chat` on real servers, against the bare calls that it needs: python -m benchmarks.server

Run `make servers` first.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import requests

import explorer
from benchmarks.report import medians, target
from tests.engines import ggufs
from tests.servers import real, tiny_models
from tests.servers.requests_to_try import with_a_call

Request = dict[str, Any]
TURNS = [
    {"role": ("user", "assistant")[turn % 2], "content": f"Turn {turn} is about a door. " * 20}
    for turn in range(7)
]
REQUESTS: dict[str, Request] = {
    "seven turns": {"messages": TURNS},
    "a tool call": with_a_call('{"thing": "door"}'),
}
session = requests.Session()


def llama_server_ids(url: str, request: Request) -> list[int]:
    prompt = session.post(f"{url}/apply-template", json=request).json()["prompt"]
    body: Request = {"content": prompt, "add_special": True}
    return list(session.post(f"{url}/tokenize", json=body).json()["tokens"])


def ollama_ids(url: str, encode: Callable[[str], list[int]], request: Request) -> list[int]:
    body: Request = request | {"model": "chatml", "_debug_render_only": True}
    answer = session.post(f"{url}/v1/chat/completions", json=body).json()
    return encode(answer["_debug_info"]["rendered_template"])


def measure(name: str, bare: Callable[[Request], list[int]]) -> None:
    tokenizer = explorer.load(name)
    for label, request in REQUESTS.items():
        chat = partial(explorer.chat, tokenizer, request)
        if chat().tokens.ids.tolist() != bare(request):
            raise SystemExit(f"The ids of {label} differ.")
        ours, theirs = medians(chat, partial(bare, request), rounds=101)
        title = f"{tokenizer.facts.library}, {label}: chat ({ours * 1000:.1f} ms) / bare calls"
        target(title, ours / theirs, most=1.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model = tiny_models.write_gguf("chatml", Path(folder))
        with real.llama_server(model) as url:
            measure(f"server:{url}", partial(llama_server_ids, url))
        with real.ollama(Path(folder)) as url:
            measure(f"server:{url}#chatml", partial(ollama_ids, url, ggufs.encoder(model)))
