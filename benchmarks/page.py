"""Keystroke to painted tokens in Chromium: python -m benchmarks.page [--peer ADDRESS]"""

import argparse
import compileall
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.report import medians, spread, target
from tests import machine, references
from tests.serving import Server

KB, MB = 1024, 1024 * 1024
BURST = "countedletters"
LATENCY_MS = 100
SLOW_MS = 600_000
ALL_COUNTED = ".head:nth-child(2):has([data-count])" + " + .head:has([data-count])" * 3


class Subject(NamedTuple):
    editor: str
    # A keystroke is painted when this many of these elements have other text, and this matches.
    watched: str = ""
    changes: int = 0
    present: str = ""


OURS = Subject("#editor .cm-content", "#rows .cell", 4, "#rows .cell:last-child [data-id]")
PEER = Subject("main textarea", "main pre:nth-of-type(1)", 1)
HIGHLIGHTED = Subject(".cm-content", ".textfield", 4)
BARE_EDITOR = Subject(".cm-content", ".cm-content", 1)


def baseline(kind: str) -> Server:
    return Server([sys.executable, "-m", "benchmarks.baseline_app", kind])


@contextmanager
def opened(browser: Browser, url: str, ready: str) -> Iterator[Page]:
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(
        viewport={"width": 1440, "height": 900}, permissions=permissions
    ) as context:
        context.set_default_timeout(SLOW_MS)
        context.add_init_script(path=Path(__file__).with_name("stopwatch.js"))
        page = context.new_page()
        page.goto(url)
        page.wait_for_function("ready => document.querySelector(ready)", arg=ready)
        yield page


def timed(page: Page, key: str, subject: Subject, trigger: str = "keydown") -> float:
    page.evaluate("args => arm(...args)", [trigger, *subject[1:]])
    page.keyboard.press(key)
    return float(page.evaluate("elapsed"))


def paste(page: Page, subject: Subject, text: str) -> float:
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.locator(subject.editor).focus()
    page.keyboard.press("ControlOrMeta+a")
    page.wait_for_timeout(300)
    whole = subject._replace(watched="", present=ALL_COUNTED) if subject is OURS else subject
    return timed(page, "ControlOrMeta+v", whole, "paste")


def keystrokes(page: Page, subject: Subject, count: int) -> list[float]:
    """At the caret, at the pace of a steady typist."""
    page.wait_for_timeout(1500)
    times = []
    for letter in ("counted letters " * 9)[: count + 1]:
        times.append(timed(page, "Space" if letter == " " else letter, subject))
        page.wait_for_timeout(120 + len(times) % 7 * 3)
    return times[1:]


def typing(page: Page, label: str, subject: Subject, sizes: dict[int, int]) -> dict[int, float]:
    found = {}
    for size, count in sizes.items():
        paste(page, subject, references.real_code(size))
        page.keyboard.press("ControlOrMeta+Home")
        found[size] = spread(
            f"{label}: keystroke, top of {size // KB} KB", keystrokes(page, subject, count)
        )
    return found


def typing_in_the_middle(page: Page, label: str, subject: Subject) -> float:
    page.locator(".cm-scroller").first.evaluate("s => { s.scrollTop = s.scrollHeight / 2 }")
    page.wait_for_timeout(500)
    page.locator(".cm-scroller").first.click()
    return spread(f"{label}: keystroke, middle of 1024 KB", keystrokes(page, subject, 30))


def bursts(page: Page, latency: int) -> float:
    """Keys come every 70 ms, sooner than a distant reply. Each is timed until it is painted."""
    paste(page, OURS, references.real_code(2 * KB))
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", {**unlimited, "latency": latency})
    times = []
    for _ in range(5):
        for key in ("ControlOrMeta+Home", "Enter", "ControlOrMeta+Home"):
            page.keyboard.press(key)
        page.wait_for_timeout(1500)
        page.evaluate("letters => armBurst(letters)", BURST)
        page.keyboard.type(BURST, delay=70)
        times += page.evaluate("elapsed")
    network.detach()
    return spread(f"ours: a key in a burst, {latency} ms from the server", times)


def jumps(page: Page, label: str, text: str) -> tuple[float, int]:
    paste(page, OURS, text)
    page.wait_for_timeout(len(text) / 1000)
    times, elements = [], 0
    for step in range(1, 21):
        page.evaluate("args => arm(...args)", ["jump", *OURS[1:]])
        page.evaluate(
            "n => { dispatchEvent(new Event('jump')); grid.scrollTop = n * grid.scrollHeight }",
            step * 0.37 % 1,
        )
        times.append(float(page.evaluate("elapsed")))
        elements = max(elements, page.evaluate("document.querySelectorAll('*').length"))
        page.wait_for_timeout(150)
    return spread(f"ours: jump in {label}", times), elements


def start_up(browser: Browser, server: Server, ready: str) -> tuple[float, float]:
    """Seconds from starting Python to a ready page, and kilobytes sent to it."""
    start = time.perf_counter()
    with server, opened(browser, server.url, ready) as page:
        took = time.perf_counter() - start
        page.wait_for_timeout(2000)
        sent = page.evaluate(
            "performance.getEntries().reduce((n, e) => n + (e.transferSize ?? 0), 0)"
        )
    return took, sent / KB


def compare(browser: Browser, peer: str | None) -> None:
    with Server() as server, opened(browser, server.url, ALL_COUNTED) as page:
        ours = typing(page, "ours", OURS, {2 * KB: 60, 10 * KB: 40, 100 * KB: 40, MB: 30})
        middle = typing_in_the_middle(page, "ours", OURS)
        burst, far_burst = (bursts(page, latency) for latency in (0, LATENCY_MS))
        texts = [references.real_code(MB) + str(n) for n in range(3)]
        pastes = []
        for text in texts:
            paste(page, OURS, "a")
            pastes.append(paste(page, OURS, text))
        pasted = spread("ours: exact totals after pasting 1024 KB", pastes)
        far, many = jumps(page, "5 MB", references.real_code(5 * MB))
        along, more = jumps(page, "one line of 1 MB", texts[0].replace("\n", " "))
    with baseline("code") as server, opened(browser, server.url, ".cm-content") as page:
        bare = typing(page, "bare gr.Code", BARE_EDITOR, {MB: 30})[MB]
        bare_middle = typing_in_the_middle(page, "bare gr.Code", BARE_EDITOR)
    with baseline("highlighted") as server, opened(browser, server.url, ".cm-content") as page:
        typing(page, "gr.HighlightedText", HIGHLIGHTED, {2 * KB: 10, 10 * KB: 4})
    if peer:
        with opened(browser, f"{peer}/?model=o200k_base", PEER.editor) as page:
            page.wait_for_timeout(3000)
            theirs = typing(page, "tiktokenizer", PEER, {2 * KB: 60, 10 * KB: 40, 100 * KB: 8})
        for size, least in ((2 * KB, 1), (10 * KB, 3), (100 * KB, 45)):
            target(
                f"times as fast as tiktokenizer, {size // KB} KB",
                theirs[size] / ours[size],
                least=least,
            )
    else:
        print("tiktokenizer was not measured: give --peer.")
    target(
        "a key in a burst, 100 ms away: round trips more",
        (far_burst - burst) / LATENCY_MS,
        most=1.15,
    )
    target("top of 1 MB / (2 KB + bare gr.Code)", ours[MB] / (ours[2 * KB] + bare), most=1)
    target("middle of 1 MB / (2 KB + bare gr.Code)", middle / (ours[2 * KB] + bare_middle), most=1)
    libraries = medians(
        lambda: [references.ids(n, texts[0]) for n in references.DEFAULTS], rounds=3
    )
    target("totals after a paste / the four libraries", pasted / 1000 / libraries[0], most=1.5)
    target("jump in 5 MB / keystroke at 2 KB", far / ours[2 * KB], most=3)
    target("jump in a 1 MB line / keystroke at 2 KB", along / ours[2 * KB], most=3)
    target("elements in the page", max(many, more), most=5000)

    runs = [
        (*start_up(browser, Server(), "[data-id]"), *start_up(browser, baseline("empty"), "#ready"))
        for _ in range(3)
    ]
    our_start, our_size, empty_start, empty_size = map(statistics.median, zip(*runs, strict=True))
    target(f"start ({our_start:.1f} s) / an empty Gradio app's", our_start / empty_start, most=1.25)
    target("first load beyond an empty Gradio page, KB", our_size - empty_size, most=600)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="ADDRESS", help="a running copy of tiktokenizer")
    address = parser.parse_args().peer
    machine.fetch_vocabularies()
    compileall.compile_dir(machine.ROOT / "explorer", quiet=1)  # As pip did for Gradio.
    with sync_playwright() as playwright:
        compare(
            playwright.chromium.launch(
                executable_path=machine.chromium(), args=machine.BROWSER_FLAGS
            ),
            address,
        )
