"""Cuts special and added tokens out of a text, for the libraries that leave this to us."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import CODE, Ints, Kind
from explorer.engines.engine import AddedToken, Encoded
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

    def encode(self, text: str, parse: bool | None, plain: Callable[[str], Encoded]) -> Encoded:
        parts, offset = [], 0
        for part, id_ in self.split(text, parse):
            if id_ is None and len(part) == len(text):
                return plain(text)
            end = offset + len(part.encode())
            if id_ is None:
                parts.append(plain(part).moved(offset))
            elif id_ != SWALLOWED:
                parts.append(Encoded.specials([id_], offset, end))
                if not self.tokens[part].special:
                    parts[-1].kind_codes[0] = CODE[Kind.ADDED]
            offset = end
        return Encoded.joined(parts) if parts else Encoded.specials([], 0, 0)

    def ids(self, text: str, parse: bool | None, plain: Callable[[str], Ints]) -> Ints:
        parts = (part for part in self.split(text, parse) if part[1] != SWALLOWED)
        return concatenated(
            [plain(part) if id_ is None else np.array([id_]) for part, id_ in parts]
        )

    def trace(self, text: str, parse: bool | None, plain: Callable[[str], Trace]) -> Trace:
        return Trace.joined(
            plain(part) if id_ is None else Trace(part, [Word.added(part, id_)])
            for part, id_ in self.split(text, parse)
            if id_ != SWALLOWED
        )


def concatenated(parts: list[Ints]) -> Ints:
    """These ids in one array. A single part, as most texts have, is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.int64), *parts])


def _pattern(tokens: Iterable[AddedToken]) -> re.Pattern[str] | None:
    choices = []
    for token in sorted(tokens, key=lambda token: -len(token.content)):
        name = re.escape(token.content)
        choices.append(rf"(?<!\w){name}(?!\w)" if token.single_word else name)
    return re.compile(f"({'|'.join(choices)})") if choices else None
