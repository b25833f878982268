"""The base class of the engines that ask a server."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from explorer.core.errors import explained
from explorer.engines.engine import Engine, Facts
from explorer.engines.remote.connection import Answer, Connection


class ServerEngine(Engine):
    """A subclass writes `read_model`, `encode` and `render`."""

    product: ClassVar[str]

    def __init__(self, connection: Connection, model: str) -> None:
        self.connection, self.url, self.model = connection, connection.url, model
        with explained(f"{self.url} describes its model in an unknown form", "Update the server."):
            self.read_model()

    @abstractmethod
    def read_model(self) -> None:
        """Ask the server about the model, and call `set_facts`."""

    def ask(self, route: str, body: dict[str, Any], seconds: float = 0) -> Answer:
        return self.connection.ask(route, body | {"model": self.model}, seconds)

    def set_facts(self, facts: Facts, **changes: Any) -> None:
        self.facts = replace(
            facts, library=self.product, server=self.url, maker="server", **changes
        )

    def with_wrapping(self, prompt: str) -> str:
        """The prompt between the names of the tokens that are put around it, as in `<s>Hi`."""
        before, after = ("".join(map(self.piece, ids)) for ids in self.facts.wrapping or ((), ()))
        return before + prompt + after
