"""A class at once, against a public server on loopback: python -m benchmarks.classroom"""

import argparse
import base64
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import requests
import tokenizers

import explorer
from benchmarks.report import p95, spread, target
from benchmarks.visitor import Visitor, megabytes
from explorer.corpus.files import SAMPLES
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.runtime.policy import MB
from tests import machine, references
from tests.serving import Server

VISITORS = 30
KEYS_A_SECOND = 3
RANKS = b"".join(base64.b64encode(bytes([n])) + b" %d\n" % n for n in range(256))
HANGS = {"hangs.toml": b"version = 1\nbase = 'r'\npattern = 'a*b|a'", "r": RANKS}


def type_for(
    server: Server, seconds: float, seed: int, visitor: Visitor | None = None
) -> tuple[list[float], str, list[Any]]:
    """Each key's time, and the last text with its columns. Each visitor's text is their own."""
    chance, visitor = random.Random(seed), visitor or Visitor(server, references.DEFAULTS)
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
        while not _shows(reply, text):  # A column with no tokens yet: the key is not painted.
            if any("message" in column for column in reply["columns"]):
                raise SystemExit(f"A visitor got an error: {reply['columns']}")
            if all(column["state"] == "done" for column in reply["columns"]):
                raise SystemExit("A visitor got another's result.")
            reply = visitor.again()
        times.append(1000 * (time.perf_counter() - start))
    return times, text, visitor.settled(reply)


def _shows(reply: Any, text: str) -> bool:
    """Whether each row starts where this text's does."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    cells = [
        (row["line"], cell[1]) for row in reply["rows"] if row["line"] for cell in row["cells"]
    ]
    return all(starts[line - 1] == start for line, start in cells)


def paste_five_megabytes(server: Server, after: float) -> bool:
    time.sleep(after)
    visitor = Visitor(server, references.DEFAULTS)
    columns = visitor.settled(visitor.insert(references.real_code(5 * MB), 0))
    return all(column["state"] == "done" for column in columns)


def upload_one_that_hangs(server: Server, after: float) -> bool:
    time.sleep(after)
    visitor = Visitor(server, [])
    visitor.upload(HANGS)
    return "did not finish" in visitor.settled(visitor.insert("a" * 400_000, 0))[0]["message"]


def stock_tokenizers(server: Server, seconds: float) -> None:
    print("A class on the four defaults, while one pastes 5 MB and another's tokenizer hangs")
    with ThreadPoolExecutor(VISITORS + 2) as pool:
        lone = spread("a lone visitor's keystroke", type_for(server, 15, 0)[0])
        typists = [pool.submit(type_for, server, seconds, seed) for seed in range(VISITORS)]
        others = [
            pool.submit(paste_five_megabytes, server, seconds / 6),
            pool.submit(upload_one_that_hangs, server, seconds / 6),
        ]
        memory = memory_over(seconds, lambda: megabytes(server))
    results = [typist.result() for typist in typists]
    wrong = sum(not other.result() for other in others)
    for _, text, columns in results:
        wrong += any(c["count"] != len(references.ids(c["name"], text)) for c in columns)
    print(f"the server's memory in MB, six times over the run: {memory}")
    judge([times for times, _, _ in results], lone, wrong)


def own_tokenizers(server: Server, seconds: float) -> None:
    print("A class in which each has trained a tokenizer, and has it beside gpt2")
    libraries = [trained(seed) for seed in range(VISITORS)]
    visitors = [Visitor(server, ["gpt2"]) for _ in range(VISITORS + 1)]
    for visitor, library in zip(visitors, [*libraries, libraries[0]], strict=True):
        visitor.upload({"tokenizer.json": library.to_str().encode()})
    lone = spread("a lone visitor's keystroke", type_for(server, 15, 0, visitors.pop())[0])
    with ThreadPoolExecutor(VISITORS) as pool:
        typists = [pool.submit(type_for, server, seconds, *each) for each in enumerate(visitors)]
        memory = memory_over(seconds, lambda: megabytes(server, with_workers=True))
    results = [typist.result() for typist in typists]
    wrong = sum(
        columns[1]["count"] != len(library.encode(text))
        for library, (_, text, columns) in zip(libraries, results, strict=True)
    )
    judge([times for times, _, _ in results], lone, wrong)
    target("memory of the server and its workers, MB", max(memory), most=4096)


def trained(seed: int) -> tokenizers.Tokenizer:
    engine = explorer.train([SAMPLES], size=600 + 20 * seed).engine
    assert isinstance(engine, HuggingFaceEngine)
    return engine.library


def memory_over(seconds: float, measure: Callable[[], int]) -> list[int]:
    memory = []
    for _ in range(6):
        time.sleep(seconds / 6)
        memory.append(measure())
    return memory


def judge(by_visitor: list[list[float]], lone: float, wrong: int) -> None:
    times = [took for some in by_visitor for took in some]
    spread(f"{len(times):,} keystrokes of {VISITORS} visitors", times)
    target("errors and wrong results", wrong, most=0)
    target("95th percentile / a lone visitor's median", p95(times) / lone, most=5)


def one_heavy_caller(server: Server, seconds: float) -> None:
    print("One visitor types, while another asks as much as is allowed")
    megabyte, five = references.real_code(MB), references.real_code(5 * MB)
    memory = []

    def twelve_calls() -> None:
        for _ in range(12):
            tokenize_by_http(server, megabyte)
            memory.append(megabytes(server))

    heavy: dict[str, Callable[[], object]] = {
        "a 5 MB /tokenize": lambda: tokenize_by_http(server, five),
        "twelve 1 MB calls": twelve_calls,
        "5 MB in one line, in the page": lambda: draw_differences(server, five.replace("\n", " ")),
    }
    for label, work in heavy.items():
        with ThreadPoolExecutor(1) as pool:
            working, times = pool.submit(work), list[float]()
            visitor = Visitor(server, references.DEFAULTS)
            while not working.done():
                start = time.perf_counter()
                visitor.insert("a ", 0)
                times.append(time.perf_counter() - start)
                time.sleep(0.05)
            working.result()
        target(f"longest wait beside {label}, s", max(times), most=0.5)
    print(f"the server's memory in MB after each of the twelve: {memory}")
    target("memory after the twelfth / after the fourth", memory[-1] / memory[3], most=1.1)


def tokenize_by_http(server: Server, text: str) -> None:
    url = f"{server.url}gradio_api/call/tokenize"
    event = requests.post(url, json={"data": [text, "gpt2"]}, timeout=120).json()["event_id"]
    if b'"count":' not in requests.get(f"{url}/{event}", timeout=120).content:
        raise SystemExit("/tokenize failed.")


def draw_differences(server: Server, text: str) -> None:
    visitor = Visitor(server, references.DEFAULTS)
    visitor.settled(visitor.insert(text, 0, differences=True))
    visitor.insert("", 0, differences=True)


SCENES = {"stock": stock_tokenizers, "own": own_tokenizers, "heavy": one_heavy_caller}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", choices=SCENES)
    args = parser.parse_args()
    machine.fetch_vocabularies()
    references.real_code(1)
    for name in [args.only] if args.only else SCENES:
        with Server(env={"EXPLORER_PUBLIC": "1"}) as running:
            type_for(running, 1, 0)  # Until the defaults have loaded.
            SCENES[name](running, min(args.seconds, 600))
            target("tracebacks in the server's log", running.log().count("Traceback"), most=0)
