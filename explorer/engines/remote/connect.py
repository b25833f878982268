"""Finds out which server answers at an address, and which of its models is meant."""

from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.wording import listed
from explorer.engines.engine import Engine, ServerRefused, ServerUnavailable
from explorer.engines.remote.address import Address
from explorer.engines.remote.connection import Connection
from explorer.engines.remote.llama_server import LlamaServerEngine
from explorer.engines.remote.ollama import OllamaEngine
from explorer.engines.remote.vllm import VllmEngine

# By the owner that /v1/models gives. Ollama gives each model's publisher there.
SERVERS = {"llamacpp": LlamaServerEngine, "vllm": VllmEngine}


def engine_at(text: str) -> Engine:
    """The engine for `URL` or `URL#MODEL`."""
    address = Address.parse(text)
    connection = Connection(address.url)
    try:
        models = connection.ask("/v1/models").get(list[dict[str, Any]], "data", default=[])
        server = SERVERS.get(str(models[0].get("owned_by"))) if models else None
        if server is None:
            connection.ask("/api/version").get(str, "version")
    except ServerRefused:
        raise ServerUnavailable(
            f"{address.url} is not llama-server, Ollama or vLLM. Check the address."
        ) from None
    names = [str(model.get("id")) for model in models]
    return (server or OllamaEngine)(connection, _chosen(address, names))


def _chosen(address: Address, names: list[str]) -> str:
    if not names:
        raise ServerUnavailable(f"{address.url} has no model. Give it one first.")
    wanted = [address.model, f"{address.model}:latest"] if address.model else names
    matches = [name for name in names if name in wanted]
    if len(matches) == 1:
        return matches[0]
    problem = f"has no model named {address.model}" if address.model else "has several models"
    raise ExplorerError(
        f"{address.url} {problem}. Choose one of {listed(names, 20)}, "
        f"as in server:{address.url}#{names[0]}"
    )
