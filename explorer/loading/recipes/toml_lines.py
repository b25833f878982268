"""Finds and edits the lines of a recipe with tomlkit, which keeps a text's layout.

tomllib reads the values: it is 25 times as fast, but it keeps no line numbers.
"""

import re
from typing import Any

import tomlkit
from tomlkit.items import Table

from explorer.core.errors import ExplorerError, explained

MARK = "\U0010fffdhere"
# tomlkit takes seconds over a thousand keys such as `specials.a = 1`, and hours over more.
DOTTED_KEY = re.compile(r"""\.[ \t]*([\w-]+|"(\\.|[^"\\\n])*"|'[^'\n]*')[ \t]*(=(?!=)|\])""")
MOST_DOTTED_KEYS = 200


def line_of(text: str, key: str, name: str | None = None) -> int:
    """The line of a key, or of a name in that key's table or list. 1 if the key is absent."""
    document = _document(text)
    item = document.get(key)
    if isinstance(item, list) and name in (names := list(map(str, item))):
        item[names.index(name)] = MARK
    elif isinstance(item, dict) and name in list(item):
        item[name] = MARK
    elif isinstance(item, Table):
        item.comment(MARK)
    elif key in document:
        document[key] = MARK
    return str(document.as_string()).rpartition(MARK)[0].count("\n") + 1


def with_value(text: str, key: str, value: str) -> str:
    """The same recipe with one top-level key set. Its comments and layout are kept."""
    document = _document(text.removeprefix("\ufeff"))
    if key not in document:
        # tomlkit would append it straight after a last line that has no line break.
        return tomlkit.dumps({key: value}) + str(document.as_string())
    document[key] = value
    return str(document.as_string())


def _document(text: str) -> Any:
    if len(DOTTED_KEY.findall(text)) > MOST_DOTTED_KEYS:
        raise ExplorerError(f"The recipe has over {MOST_DOTTED_KEYS} dotted keys. Use a [table].")
    with explained("The recipe is not valid TOML"):
        return tomlkit.parse(text)
