"""Finds out which server answers at an address, and which of its models is meant."""

from collections.abc import Callable
from typing import Any

from explorer.core.errors import ExplorerError, ServerFailed, ServerRefused, ServerUnavailable
from explorer.core.wording import listed
from explorer.engines.engine import Engine
from explorer.engines.remote.address import ServerAddress
from explorer.engines.remote.connection import PRODUCTS, Connection
from explorer.engines.remote.llama_server import LlamaServerEngine
from explorer.engines.remote.ollama import OllamaEngine
from explorer.engines.remote.sglang import SglangEngine
from explorer.engines.remote.vllm import VllmEngine

# By the owner that /v1/models gives. Ollama gives each model's publisher there.
SERVERS: dict[str, Callable[[Connection, str], Engine]] = {
    "llamacpp": LlamaServerEngine,
    "vllm": VllmEngine,
    "sglang": SglangEngine,
}


def engine_at(text: str) -> Engine:
    """The engine for `URL` or `URL#MODEL`."""
    address = ServerAddress.parse(text)
    connection = Connection(address)
    try:
        models = connection.ask("/v1/models").get(list[dict[str, Any]], "data", default=[])
        server = SERVERS.get(str(models[0].get("owned_by"))) if models else None
        if server is None:
            connection.ask("/api/version").get(str, "version")
    except (ServerRefused, ServerFailed) as error:
        raise ServerUnavailable(f"{address.url} is not {PRODUCTS}, or is broken. {error}") from None
    return (server or OllamaEngine)(connection, _chosen(address, models))


def _chosen(address: ServerAddress, models: list[dict[str, Any]]) -> str:
    """The id of the model that is named, by that id or by one of llama-server's aliases."""
    if not models:
        raise ServerUnavailable(f"{address.url} has no model. Give it one first.")
    aliases = {str(model.get("id")): model.get("aliases") or () for model in models}
    names, wanted = list(aliases), (address.model, f"{address.model}:latest")
    matches = [name for name in names if name in wanted or address.model in aliases[name]]
    if len(found := matches if address.model else names) == 1:
        return found[0]
    problem = f"has no model named {address.model}" if address.model else "has several models"
    raise ExplorerError(
        f"{address.url} {problem}. Choose one of {listed(names, 20)}, "
        f"as in server:{address.url}#{names[0]}"
    )
