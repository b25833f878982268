"""Parses, validates and edits the TOML of a recipe. docs/recipes.md explains the keys.

tomllib reads the values. tomlkit is 25 times as slow, but it keeps a text's lines and layout.
"""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import tomlkit
from tomlkit.items import Table

from explorer.core.errors import ExplorerError, LineError, explained, one_line
from explorer.engines.engine import ROLES
from explorer.runtime import policy

VERSION = 1
TOKENS = (dict, list)
KEYS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("version", "shift", "pad_to_multiple", "unk_id"), (int,)),
    **dict.fromkeys(("base", "name", *ROLES, "chat_template", "granularity"), (str,)),
    **dict.fromkeys(("pattern", "pattern_prefix", "digits", "indentation"), (str,)),
    **dict.fromkeys(("replace_specials", "match_specials", "lowercase", "prefix_space"), (bool,)),
    **dict.fromkeys(("specials", "added", "reserved"), TOKENS),
    "required": (list,),
}
EXPECTED = {
    str: "text in quotes",
    int: "a whole number, 0 or more",
    bool: "true or false",
    list: 'a list such as ["<s>"]',
    dict: 'a table of lines such as "<s>" = 1',
}
RANGE = re.compile(r"\{(\d{1,7})\.\.(\d{1,7})\}")
MOST_TOKENS = 20_000
NEXT = "next"
MARK = "\U0010fffdhere"
# tomlkit takes seconds over a thousand keys such as `specials.a = 1`, and hours over more.
DOTTED_KEY = re.compile(r"""\.[ \t]*([\w-]+|"(\\.|[^"\\\n])*"|'[^'\n]*')[ \t]*(=(?!=)|\])""")
MOST_DOTTED_KEYS = 200


@dataclass(frozen=True)
class Recipe:
    """The validated values of a recipe, with its text for the line numbers in errors."""

    values: Mapping[str, Any]
    file: str = "recipe"
    text: str = ""

    @classmethod
    def parse(cls, file: str, text: str) -> Self:
        policy.require_size(file, len(text), policy.current().recipe_bytes, "Use ranges in it.")
        recipe = cls(parse_toml(file, text), file, text)
        for key, value in recipe.values.items():
            if key not in KEYS:
                near = difflib.get_close_matches(key.lower(), KEYS, n=1)
                fix = f"Did you mean {near[0]}?" if near else f"Use: {', '.join(KEYS)}."
                recipe.fail(key, f"{key} is not a recipe key. {fix}")
            if type(value) not in KEYS[key] or (isinstance(value, int) and value < 0):
                recipe.fail(key, f"{key} must be {' or '.join(EXPECTED[t] for t in KEYS[key])}.")
        specials, added, _ = map(recipe.tokens, ("specials", "added", "reserved"))
        for name in sorted(added.keys() & specials.keys()):
            recipe.fail("added", f"{name} is in specials too. Keep only one.", added[name][1])
        if recipe.values.get("version") != VERSION:
            recipe.fail("version", f"a recipe for this release must say version = {VERSION}.")
        if "base" not in recipe.values:
            recipe.fail("base", 'there is no base. Add one, such as base = "gpt2".')
        return recipe

    def fail(self, key: str, message: str, name: str | None = None) -> NoReturn:
        """Raise an error that gives the line of `key`, or of the token `name` under that key."""
        raise LineError(self.file, line_of(self.text, key, name), message)

    @contextmanager
    def errors_at(self, key: str) -> Iterator[None]:
        """Add the line of `key` to any error raised inside."""
        try:
            yield
        except ExplorerError as error:
            self.fail(key, str(error))

    def only(self, key: str) -> Self:
        return replace(self, values={key: self.values[key]})

    def require_id(self, id_: int, key: str, what: str, name: str | None = None) -> None:
        if id_ >= (limit := policy.current().highest_id):
            message = f"{what} {id_:,}, and ids must be below {limit:,}. Use a smaller number."
            self.fail(key, message, name)

    def tokens(self, key: str) -> dict[str, tuple[int | None, str]]:
        """The tokens under a key, as {name: (id, entry)}. The entry `"<x{0..2}>"` gives three."""
        given = self.values.get(key, {})
        entries: Any = given.items() if isinstance(given, dict) else [(n, NEXT) for n in given]
        tokens: dict[str, tuple[int | None, str]] = {}
        for entry, id_ in entries:
            if not isinstance(entry, str):
                self.fail(key, f'each token is text in quotes, as in {key} = ["<s>"].', str(entry))
            is_id = type(id_) is int and id_ >= 0
            if entry in KEYS and id_ != NEXT and (not is_id or KEYS[entry] == (int,)):
                self.fail(key, f"{entry} is inside the [{key}] table. Move it above that.", entry)
            if not entry or not (is_id or id_ == NEXT):
                self.fail(key, 'each token needs a name and an id: "<s>" = 1, or = "next".', entry)
            found = RANGE.search(entry)
            numbers = range(int(found[1]), int(found[2]) + 1) if found else range(1)
            if not numbers or len(tokens) + len(numbers) > MOST_TOKENS:
                self.fail(key, f"a range must count up, to {MOST_TOKENS:,} tokens in all.", entry)
            if is_id:
                self.require_id(id_ + len(numbers) - 1, key, f"{entry} reaches id", entry)
            for at, number in enumerate(numbers):
                tokens[RANGE.sub(str(number), entry, 1)] = id_ + at if is_id else None, entry
        return tokens

    def assign_ids(
        self, keys: tuple[str, ...], size: int, known: Callable[[str, str], int | None]
    ) -> dict[str, dict[str, int]]:
        """The final ids of the tokens under these keys, over a base of `size`.

        A token with no stated id keeps the base's, `known(key, name)`, or takes the next free id.
        """
        shift = self.values.get("shift", 0)
        shifts = {key: 0 if key == "reserved" else shift for key in keys}
        stated = {key: self.tokens(key) for key in self.values if key in shifts}
        taken = [
            n + shifts[key] for key in stated for n, _ in stated[key].values() if n is not None
        ]
        free = max([size + shift - 1, *taken]) + 1
        if shift:
            self.require_id(free - 1, "shift", "the shift raises the last id to")
        ids: dict[str, dict[str, int]] = {key: {} for key in shifts}
        for key, tokens in stated.items():
            for name, (id_, entry) in tokens.items():
                if id_ is not None:
                    ids[key][name] = id_ + shifts[key]
                elif (own := known(key, name)) is not None:
                    ids[key][name] = own + shift
                else:
                    self.require_id(free, key, f"{name} would get id", entry)
                    ids[key][name] = free
                    free += 1
        return ids


def parse_toml(file: str, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = _line_of_syntax_error(text, str(error))
        reason = one_line(error).rpartition(" (at ")[0] or one_line(error)
        fix = "Correct it; text goes in quotes, and patterns in single quotes."
        raise LineError(file, line, f"this is not valid TOML: {reason}. {fix}") from None


def _line_of_syntax_error(text: str, error: str) -> int:
    """The line of a TOML error. For an unclosed quote or list, tomllib gives none."""
    if stated := re.search(r"\(at line (\d+), column \d+\)$", error):
        return int(stated[1])
    position = len(text.rstrip())
    if quote := re.match(r"""Expected "('+)"|Unterminated string""", error):
        position = text.rfind(quote[1] or '"""')
    elif text.rfind("[") > text.rfind("]"):
        position = text.rfind("[")
    return text.count("\n", 0, position) + 1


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


def recipe_stating(base: str, values: Mapping[str, Any]) -> str:
    """The text of a recipe with these values, for the user to edit."""
    return tomlkit.dumps({"version": VERSION, "base": base, **values})
