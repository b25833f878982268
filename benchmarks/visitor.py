"""A visitor without a browser, for the benchmarks of a busy server."""

import http.client
import json
import uuid
from collections.abc import Mapping
from typing import Any

import psutil
import requests

from explorer.runtime.policy import MB
from tests.serving import Server


class Visitor:
    """Makes the calls that the page makes."""

    def __init__(self, server: Server, tokenizers: list[str]) -> None:
        self.key, self._tokenizers = uuid.uuid4().hex, list(tokenizers)
        self._server = server
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        self._revision, self._have = 0, dict[str, int]()

    def _call(self, name: str, **body: object) -> Any:
        body |= {"visitor": self.key, "tokenizers": self._tokenizers, "revision": self._revision}
        self._connection.request("POST", f"/gradio_api/explorer/call/{name}.json", json.dumps(body))
        return json.load(self._connection.getresponse())

    def _view(self, **body: object) -> Any:
        reply = self._call("view", rows=22, in_sight=17, have=self._have, **body)
        sizes = self._have | {key: size for key, (_, size) in reply["cells"].items()}
        self._have = {cell[0]: sizes[cell[0]] for row in reply["rows"] for cell in row["cells"]}
        return reply

    def upload(self, files: Mapping[str, bytes]) -> None:
        """Adds a tokenizer of its own as a column."""
        url = f"{self._server.url}gradio_api/explorer/upload/tokenizer"
        parts = [("file", item) for item in files.items()]
        reply = requests.post(url, files=parts, headers={"X-Visitor": self.key}, timeout=120).json()
        self._tokenizers += [name for name, _ in reply["members"]]

    def insert(self, text: str, at: int, **switches: bool) -> Any:
        """The reply that the page would paint."""
        edit = {"base": self._revision or None, "start": at, "end": at, "text": text}
        self._revision += 1
        return self._view(edit=edit, reveal=at, **switches)

    def again(self) -> Any:
        self._call("settle")
        return self._view()

    def settled(self, reply: Any) -> list[Any]:
        while any(column["state"] in ("pending", "loading") for column in reply["columns"]):
            reply = self.again()
        return list(reply["columns"])


def megabytes(server: Server, with_workers: bool = False) -> int:
    process = psutil.Process(server.process.pid)
    everyone = [process, *(process.children() if with_workers else ())]
    return sum(one.memory_info().rss for one in everyone if one.is_running()) // MB
