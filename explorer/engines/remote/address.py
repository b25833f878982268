"""The address of a model server, as it is written after `server:`."""

import re
from dataclasses import dataclass
from weakref import WeakSet

from explorer.core.errors import ExplorerError

# A client's base URL, or a whole route, is often pasted in place of the server's root.
URL = re.compile(r"(https?://[^/\s]+(?:/\S*?)??)(?:/v1(?:/chat/completions|/models)?)?/*", re.I)
KEY_VARIABLE = "EXPLORER_SERVER_KEY"
# The addresses that a spec or a connection still holds. A key could be meant for any of them.
IN_USE: "WeakSet[ServerAddress]" = WeakSet()


@dataclass(frozen=True, eq=False)
class ServerAddress:
    url: str
    # Empty where none was named.
    model: str = ""

    @classmethod
    def parse(cls, text: str) -> "ServerAddress":
        """Parse `URL` or `URL#MODEL`. No error quotes the text, which may hold a password."""
        url, _, model = text.strip().partition("#")
        if "@" in url or "?" in url:
            raise ExplorerError(
                "A server's address cannot hold a password or a query. "
                f"Put the key in the environment variable {KEY_VARIABLE}."
            )
        if not (found := URL.fullmatch(url)):
            raise ExplorerError(
                "A server's address starts with http:// or https://. "
                "Write server:http://127.0.0.1:8080, and #MODEL after it to choose a model."
            )
        IN_USE.add(address := cls(found[1], model))
        return address

    def __str__(self) -> str:
        return f"{self.url}#{self.model}" if self.model else self.url
