"""Looks up a dotted field name in a record, and gives the texts there.

In {"turns": [{"said": "a"}, {"said": "b"}]}, `turns.said` is "a" and "b", and `turns.0.said` "a".
"""

import re
from collections.abc import Collection, Iterator
from typing import Any


class NotText(Exception):
    """The field holds a value that is not a string."""


def normalized(field: str) -> str:
    """The dotted form of a field name written as `turns[].said`, `turns[*].said` or `turns[0]`."""
    return re.sub(r"\[(\d+)\]", r".\1", re.sub(r"\[\*?\]|\.\*", "", field)).lstrip(".")


def key_among(keys: Collection[str], field: str) -> tuple[str, str] | None:
    """The key that a field name starts with, and the rest of the name. A key may hold dots."""
    if field in keys:
        return field, ""
    first, _, rest = field.partition(".")
    if first in keys:
        return first, rest
    for key in keys:
        name = str(key).strip(" \ufeff").lower()
        if f"{field.lower()}.".startswith(f"{name}."):
            return key, field[len(name) + 1 :]
    return None


def texts(value: Any, field: str) -> list[str] | None:
    """The texts at a field of a record. None if the field is absent or null."""
    if isinstance(value, list):
        first, _, rest = field.partition(".")
        if first.isdecimal():
            return texts(value[int(first)], rest) if int(first) < len(value) else None
        found = [some for item in value if (some := texts(item, field)) is not None]
        return [text for some in found for text in some] if found or not value else None
    if value is None:
        return None
    if not field:
        if not isinstance(value, str):
            raise NotText
        return [value]
    if isinstance(value, dict) and (step := key_among(value, field)):
        return texts(value[step[0]], step[1])
    return None


def text_fields(record: Any) -> list[str]:
    """The fields that hold text in this record, or else its keys."""
    found = list(dict.fromkeys(_paths_to_text(record, "", depth=5)))
    return found or (list(map(str, record)) if isinstance(record, dict) else [])


def _paths_to_text(value: Any, field: str, depth: int) -> Iterator[str]:
    if isinstance(value, str) and field:
        yield field
    elif isinstance(value, list) and depth:
        for item in value[:20]:
            yield from _paths_to_text(item, field, depth - 1)
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            yield from _paths_to_text(item, f"{field}.{key}" if field else str(key), depth - 1)
