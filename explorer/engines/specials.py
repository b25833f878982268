"""Cuts special and added tokens out of a text, for the libraries that leave this to us."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Ints, Kind, Tokenization
from explorer.engines.engine import AddedToken, Engine
from explorer.engines.steps import Trace, Word

# In place of an id: whitespace that the token beside it swallows.
SWALLOWED = -1


class Specials:
    """A matcher of added tokens, longest first. Special ones match only with `parse`."""

    def __init__(self, ids: Mapping[str, int], added: Iterable[AddedToken] = ()) -> None:
        self.tokens = {name: AddedToken(id_, name, special=True) for name, id_ in ids.items()}
        self.tokens |= {token.content: token for token in added}
        if "" in self.tokens:
            raise ExplorerError("A special token is empty. Give it a name or remove it.")
        self._every = _pattern(self.tokens.values())
        self._ordinary = _pattern(token for token in self.tokens.values() if not token.special)

    def split(self, text: str, parse: bool | None) -> Iterator[tuple[str, int | None]]:
        """Each stretch of the text, with its id if it is a token."""
        pattern = self._every if parse else self._ordinary
        parts = pattern.split(text) if pattern else [text]
        for index, part in enumerate(parts):
            if index % 2:
                yield part, self.tokens[part].id
                continue
            start, end = 0, len(part)
            if index > 0 and self.tokens[parts[index - 1]].rstrip:
                start = len(part) - len(part.lstrip())
            if index + 1 < len(parts) and self.tokens[parts[index + 1]].lstrip:
                end = max(start, len(part.rstrip()))
            cut = ((part[:start], SWALLOWED), (part[start:end], None), (part[end:], SWALLOWED))
            yield from (stretch for stretch in cut if stretch[0])


class PlainTextEngine(Engine):
    """An engine whose library is given only the plain text between special and added tokens."""

    _specials: Specials

    @abstractmethod
    def _encode_plain(self, text: str) -> Tokenization: ...

    @abstractmethod
    def _trace_plain(self, text: str) -> Trace: ...

    def _plain_ids(self, text: str) -> Ints:
        return self._encode_plain(text).ids

    def _stretches(self, text: str, parse: bool | None) -> Iterator[tuple[str, int | None]]:
        return self._specials.split(text, parse)

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        parts = []
        for part, id_ in self._stretches(text, parse):
            if id_ is None:
                parts.append(self._encode_plain(part))
            elif id_ == SWALLOWED:
                parts.append(self.markers([], part.encode()))
            else:
                kind = Kind.SPECIAL if self._specials.tokens[part].special else Kind.ADDED
                parts.append(self.markers([id_], part.encode(), kind))
        return parts[0] if len(parts) == 1 else Tokenization.joined(parts or [self.markers([])])

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        return [self._ids_of(text, parse) for text in texts]

    def _ids_of(self, text: str, parse: bool | None) -> Ints:
        parts = [
            self._plain_ids(part) if id_ is None else np.array([id_])
            for part, id_ in self._stretches(text, parse)
            if id_ != SWALLOWED
        ]
        # A single part, as most texts have, is not copied.
        return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.int64), *parts])

    def trace(self, text: str, parse: bool | None) -> Trace:
        return Trace.joined(
            self._trace_plain(part) if id_ is None else Trace(part, [Word.added(part, id_)])
            for part, id_ in self._stretches(text, parse)
            if id_ != SWALLOWED
        )


def _pattern(tokens: Iterable[AddedToken]) -> re.Pattern[str] | None:
    choices = []
    for token in sorted(tokens, key=lambda token: -len(token.content)):
        name = re.escape(token.content)
        choices.append(rf"(?<!\w){name}(?!\w)" if token.single_word else name)
    return re.compile(f"({'|'.join(choices)})") if choices else None
