"""A class at once, against a public server on loopback: python -m benchmarks.classroom"""

import argparse
import base64
import http.client
import json
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import psutil
import requests

from benchmarks.report import p95, spread, target
from explorer.policy import MB
from tests import machine, references
from tests.serving import Server

VISITORS = 30
KEYS_A_SECOND = 3
RANKS = b"".join(base64.b64encode(bytes([n])) + b" %d\n" % n for n in range(256))
HANGS = {"hangs.toml": b"version = 1\nbase = 'r'\npattern = 'a*b|a'", "r": RANKS}


class Visitor:
    """Makes the calls that the page makes."""

    def __init__(self, server: Server, tokenizers: list[str]) -> None:
        self.key, self._tokenizers = uuid.uuid4().hex, tokenizers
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

    def insert(self, text: str, at: int) -> Any:
        """The reply that the page would paint."""
        edit = {"base": self._revision or None, "start": at, "end": at, "text": text}
        self._revision += 1
        return self._view(edit=edit, reveal=at)

    def settled(self, reply: Any) -> list[Any]:
        while any(column["state"] in ("pending", "loading") for column in reply["columns"]):
            self._call("settle")
            reply = self._view()
        return list(reply["columns"])


def type_for(server: Server, seconds: float, seed: int) -> tuple[list[float], str, list[Any]]:
    """Each key's time, and the last text with its columns. Each visitor's text is their own."""
    chance, visitor = random.Random(seed), Visitor(server, references.DEFAULTS)
    text = references.real_code(5000 * (seed + 1))[-5000:].encode("ascii", "ignore").decode()
    time.sleep(2 * chance.random())
    visitor.settled(reply := visitor.insert(text, 0))
    times, due = [], time.perf_counter()
    for at in range(200, 200 + int(seconds * KEYS_A_SECOND)):
        due += chance.uniform(0.7, 1.3) / KEYS_A_SECOND
        if time.perf_counter() + reply["pause"] < due:
            time.sleep(reply["pause"])
            visitor.settled(reply)
        time.sleep(max(due - time.perf_counter(), 0))
        key, start = chance.choice("etaoin shr\n"), time.perf_counter()
        reply, text = visitor.insert(key, at), text[:at] + key + text[at:]
        times.append(1000 * (time.perf_counter() - start))
        if not _shows(reply, text):
            raise SystemExit("A visitor got an error, or another's result.")
    return times, text, visitor.settled(reply)


def _shows(reply: Any, text: str) -> bool:
    """Whether each row starts where this text's does, and no column has failed."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    cells = [
        (row["line"], cell[1]) for row in reply["rows"] if row["line"] for cell in row["cells"]
    ]
    failed = any("message" in column for column in reply["columns"])
    return not failed and all(starts[line - 1] == start for line, start in cells)


def paste_five_megabytes(server: Server, after: float) -> bool:
    time.sleep(after)
    visitor = Visitor(server, references.DEFAULTS)
    columns = visitor.settled(visitor.insert(references.real_code(5 * MB), 0))
    return all(column["state"] == "done" for column in columns)


def upload_one_that_hangs(server: Server, after: float) -> bool:
    time.sleep(after)
    visitor, url = (
        Visitor(server, ["hangs.toml"]),
        f"{server.url}gradio_api/explorer/upload/tokenizer",
    )
    files = [("file", item) for item in HANGS.items()]
    requests.post(url, files=files, headers={"X-Visitor": visitor.key}, timeout=60)
    return "did not finish" in visitor.settled(visitor.insert("a" * 400_000, 0))[0]["message"]


def main(seconds: float) -> None:
    machine.fetch_vocabularies()
    references.real_code(1)
    with Server(env={"EXPLORER_PUBLIC": "1"}) as server, ThreadPoolExecutor(VISITORS + 2) as pool:
        lone = spread("a lone visitor's keystroke", type_for(server, 15, 0)[0])
        typists = [pool.submit(type_for, server, seconds, seed) for seed in range(VISITORS)]
        others = [
            pool.submit(paste_five_megabytes, server, seconds / 6),
            pool.submit(upload_one_that_hangs, server, seconds / 6),
        ]
        memory, process = [], psutil.Process(server.process.pid)
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(process.memory_info().rss // MB)
        results = [typist.result() for typist in typists]
        wrong = sum(not other.result() for other in others) + ("Traceback" in server.log())
    for _, text, columns in results:
        wrong += any(c["count"] != len(references.ids(c["name"], text)) for c in columns)
    times = [took for some, _, _ in results for took in some]
    spread(f"{len(times):,} keystrokes of {VISITORS} visitors", times)
    print(f"the server's memory in MB, six times over the run: {memory}")
    target("errors and wrong results", wrong, most=0)
    target("95th percentile / a lone visitor's median", p95(times) / lone, most=5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    main(min(parser.parse_args().seconds, 600))
