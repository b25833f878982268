"""Shrinks a failing text to a minimal one that still fails."""

from collections.abc import Callable

from explorer.runtime import progress


def shrink(text: str, fails: Callable[[str], bool]) -> str:
    """Cut out ever smaller parts, until no single character can go: "a Cat sat" -> "C"."""
    size = max(len(text) // 2, 1)
    while True:
        before, at = text, 0
        while at < len(text):
            progress.checkpoint()
            shorter = text[:at] + text[at + size :]
            if shorter and fails(shorter):
                text = shorter
            else:
                at += size
        if size == 1 and text == before:
            return text
        size = max(min(size, len(text)) // 2, 1)
