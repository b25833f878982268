"""Where things are in a TOML text, which `tomllib` does not say."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

LEXEME = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}'
    r"|'''.*?'{3,5}"
    r"|(?P<unclosed>\"\"\"|''')"
    r'|"(?:\\.|[^"\\\n])*"'
    r"|'[^'\n]*'"
    r"|(?P<comment>#[^\n]*)"
    r"|[\w-]+|\S|\n",
    re.S,
)


class Lexeme(NamedTuple):
    text: str
    line: int


def line_of(text: str, key: str, name: str | None = None) -> int | None:
    """The line of a key, or of a name in that key's table or list."""
    table, found = None, None
    for statement in _statements(text):
        is_header = statement[0].text == "["
        words = [lexeme for lexeme in statement if lexeme.text != "["]
        if is_header:
            table = _value(words[0].text)
        if (table or _value(words[0].text)) != key:
            continue
        found = found or statement[0].line
        for lexeme in words if table and not is_header else words[1:]:
            if name is not None and _value(lexeme.text) == name:
                return lexeme.line
    return found


def line_of_mistake(text: str, error: str) -> int:
    """`tomllib` names the line where it gave up, or none. An open quote is earlier than that."""
    stated = re.search(r"\(at line (\d+), column \d+\)$", error)
    if stated:
        return int(stated[1])
    return max((statement[0].line for statement in _statements(text)), default=1)


def _statements(text: str) -> Iterator[list[Lexeme]]:
    """Up to the first that has an open quote."""
    statement: list[Lexeme] = []
    line, depth = 1, 0
    for match in LEXEME.finditer(text):
        lexeme = match[0]
        if lexeme != "\n" and not match["comment"]:
            statement.append(Lexeme(lexeme, line))
        if match["unclosed"] or lexeme in ("'", '"'):
            break
        depth += (lexeme in ("[", "{")) - (lexeme in ("]", "}"))
        if lexeme == "\n" and statement and not depth:
            yield statement
            statement = []
        line += lexeme.count("\n")
    if statement:
        yield statement


def _value(lexeme: str) -> str:
    if lexeme[0] in "'\"":
        with suppress(tomllib.TOMLDecodeError):
            return str(tomllib.loads(f"value = {lexeme}")["value"])
    return lexeme
