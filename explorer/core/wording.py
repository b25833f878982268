"""How messages spell things: counts, lists, quotations, and invisible characters such as ESC."""

from collections.abc import Sequence

import regex

# Controls, format characters, variation selectors, fillers and unusual spaces.
INVISIBLE = regex.compile(r"(?![\t\n ])[\p{Cc}\p{Z}\p{Default_Ignorable_Code_Point}\uFFF9-\uFFFB]")
CHARACTER_NAMES = {
    "\0": "NUL",
    "\r": "CR",
    "\f": "FF",
    "\x1b": "ESC",
    "\xa0": "NBSP",
    "\xad": "SHY",
    "\u200b": "ZWSP",
    "\u200c": "ZWNJ",
    "\u200d": "ZWJ",
    "\u200e": "LRM",
    "\u200f": "RLM",
    "\u202d": "LRO",
    "\u202e": "RLO",
    "\ufe0f": "VS16",
    "\ufeff": "BOM",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[object], most: int = 4) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def character_name(character: str) -> str:
    return CHARACTER_NAMES.get(character) or f"U+{ord(character):04X}"


def spelled_out(text: str) -> str:
    """Plain text that is safe in a terminal: `a⟨ESC⟩b`."""
    return INVISIBLE.sub(lambda match: f"⟨{character_name(match[0])}⟩", text)


def on_one_line(text: str) -> str:
    if text.isascii() and text.isprintable():  # As most are, of the million cells of a table.
        return text
    return spelled_out(text).replace("\n", "↵").replace("\t", "→")


def with_dots(text: str) -> str:
    """The text with each run of spaces as dots, which a reader can count: `a b···c`."""
    return regex.sub(" {2,}", lambda run: "·" * len(run[0]), text)


def quoted(text: str, limit: int = 40) -> str:
    return f"“{on_one_line(text[:limit])}{'…' if len(text) > limit else ''}”"
