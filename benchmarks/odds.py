"""Keystroke to painted odds, against a bare forward pass: python -m benchmarks.odds

It needs the extra `model`.
"""

import argparse
import statistics
from functools import partial
from typing import Any

import torch
import transformers
from playwright.sync_api import Page, sync_playwright

from benchmarks.page import OURS, Subject, keystrokes, opened, paste, timed
from benchmarks.report import seconds, spread, target
from explorer import load
from tests import machine, references
from tests.serving import Server

ANSWERED = ".odds:not(.stale) .ways"
ODDS = Subject(OURS.editor, "#odds", 1, ANSWERED)
TYPED = "counted letters "


def bare_pass(model: Any, ids: list[int]) -> None:
    with torch.inference_mode():
        model(torch.tensor([ids]))


def odds_and_passes(page: Page, name: str, model: Any, text: str, keys: int) -> list[float]:
    """The two take turns, each on the text as it is after a key."""
    ours, bare = [], []
    for letter in (TYPED * keys)[:keys]:
        text += letter
        ours.append(timed(page, "Space" if letter == " " else letter, ODDS))
        bare.append(1000 * seconds(partial(bare_pass, model, load(name).encode(text))))
        page.wait_for_timeout(300)  # Until this process's threads have stopped spinning.
    label = f"{name}, {len(load(name).encode(text))} tokens"
    return [spread(f"{label}: odds", ours), spread(f"{label}: bare forward pass", bare)]


def measure(page: Page, name: str, text: str, keys: int) -> None:
    checkpoint = str(load(name).facts.checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype="float32")
    paste(page, OURS, text)
    alone = statistics.median(keystrokes(page, OURS, 30))
    link = page.locator(f'[data-do=askModel][data-name="{name}"]')
    link.click()
    page.locator(ANSWERED).wait_for()
    paste(page, OURS, text)
    page.locator(ANSWERED).wait_for()
    odds, bare = odds_and_passes(page, name, model, text, keys)
    beside = statistics.median(keystrokes(page, OURS, 30))
    page.locator(ANSWERED).wait_for()
    link.click()
    target(
        f"odds / (a forward pass + a keystroke of {alone:.0f} ms)", odds / (bare + alone), most=1.3
    )
    target("a keystroke while the model works / with none asked", beside / alone, most=1.15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["gpt2", "smollm2"])
    parser.add_argument("--bytes", nargs="+", type=int, default=[30, 1000])
    parser.add_argument("--keys", type=int, default=16)
    args = parser.parse_args()
    machine.fetch_vocabularies()
    with sync_playwright() as playwright, Server() as server:
        launch = playwright.chromium.launch
        browser = launch(executable_path=machine.chromium(), args=machine.BROWSER_FLAGS)
        with opened(browser, server.url, "[data-count]") as page:
            for name in args.models:
                for size in args.bytes:
                    measure(page, name, references.real_code(size), args.keys)


if __name__ == "__main__":
    main()
