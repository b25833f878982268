"""Provisional tokens for the rows on screen. They are only ever drawn, and never counted."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Tokenization, character_start
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.tools.document import Document
from explorer.worker import Task

# Bytes of context on each side of the rows, and on each side of an edit.
CONTEXT = 256
NEAR = 48
# After a timeout a tokenizer gets no previews for this long, so a hang does not slow every key.
RETRY_SECONDS = 20

Tokenize = Callable[[str], Tokenization]


class Change(NamedTuple):
    """An edit: bytes `start` to `end` were replaced by `size` new bytes."""

    start: int
    end: int
    size: int


class Preview(NamedTuple):
    """Provisional tokens, valid only for bytes `start` to `end` of their source."""

    result: Tokenization
    start: int
    end: int


class Previews:
    """Each tokenizer's preview of one revision, patched from the last revision if possible."""

    def __init__(self, document: Document, earlier: "Previews | None", change: Change | None):
        self._document, self._change = document, change
        self._current: dict[Spec, Preview] = {}
        self._earlier: dict[Spec, Preview] = dict(earlier._current) if earlier else {}
        # A result from a worker knows only its own pieces, and a patch joins several results.
        self._pieces: dict[Spec, dict[int, str]] = earlier._pieces if earlier else {}
        self._retry_at: dict[Spec, float] = earlier._retry_at if earlier else {}

    def of(self, spec: Spec, start: int, end: int) -> Tokenization | None:
        """A preview of bytes `start` to `end`, or None on an error, which the encoding reports."""
        if time.monotonic() < self._retry_at.get(spec, 0):
            return None
        source, tokenize = self._document.source, partial(self._tokenize, spec)
        found = self._current.get(spec)
        try:
            if (old := self._earlier.pop(spec, None)) and self._change:
                found = patched(tokenize, old, source, self._change)
            if found is None or not found.start <= start <= end <= found.end:
                found = fresh(tokenize, source, start, end)
        except ExplorerError:
            if not spec.trusted:
                self._retry_at[spec] = time.monotonic() + RETRY_SECONDS
            return None
        self._current[spec] = found
        return found.result

    def _tokenize(self, spec: Spec, text: str) -> Tokenization:
        specials, bos_eos = self._document.settings.specials, self._document.settings.bos_eos
        tokens = worker.run(Task.PREVIEW, Tokenizer.tokenize, spec, text, specials, bos_eos)
        if spec.trusted:
            return tokens
        pieces = self._pieces.setdefault(spec, {})
        pieces.update((id_, tokens.piece_of(id_)) for id_ in tokens.ids.tolist())
        return replace(tokens, piece_of=pieces.__getitem__)


def _encoded(tokenize: Tokenize, source: bytes, start: int, end: int) -> Tokenization:
    low, high = character_start(source, start), character_start(source, end)
    part = tokenize(source[low:high].decode(errors="replace"))
    moved = {name: getattr(part, name) + low for name in ("starts", "ends", "bridged")}
    return replace(part, source=source, **moved)


def fresh(tokenize: Tokenize, source: bytes, start: int, end: int) -> Preview:
    # A little more than was asked for, so that the next keystrokes can patch it.
    result = _encoded(tokenize, source, start - CONTEXT, end + 2 * CONTEXT)
    return Preview(result, start, end + CONTEXT)


def patched(tokenize: Tokenize, old: Preview, source: bytes, change: Change) -> Preview | None:
    """The old tokens, with only those near the change encoded again. None if they do not join."""
    if change.size > CONTEXT or not old.start <= change.start <= change.end <= old.end:
        return None
    was, shift = old.result, change.size - (change.end - change.start)
    new = _encoded(tokenize, source, change.start - 2 * NEAR, change.end + shift + 2 * NEAR)
    # The old tokens before `head` and from `tail` on stay, and new ones `low` to `high` go between.
    head, tail = was.starts.searchsorted([change.start - NEAR, change.end + NEAR]).tolist()
    if tail == len(was) or len(was.bridged) or len(new.bridged):
        return None
    edges = [was.starts.item(head), was.starts.item(tail) + shift]
    low, high = new.starts.searchsorted(edges).tolist()
    if high == len(new) or [new.starts.item(low), new.starts.item(high)] != edges:
        return None
    arrays: dict[str, Any] = {}
    for name, moved in {"ids": 0, "kind_codes": 0, "starts": shift, "ends": shift}.items():
        kept, fresh_part = getattr(was, name), getattr(new, name)[low:high]
        arrays[name] = np.concatenate([kept[:head], fresh_part, kept[tail:] + moved])
    return Preview(replace(new, **arrays), old.start, old.end + shift)
