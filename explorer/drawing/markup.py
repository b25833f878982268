"""Renders cells of tokens as HTML, which tokens.css styles."""

import re
from collections.abc import Container, Iterable
from functools import cache, lru_cache
from html import escape
from pathlib import Path
from typing import NamedTuple

from explorer.core import wording
from explorer.core.tokens import KINDS, Kind, Labelled, label_in_words
from explorer.drawing.layout import (
    MAX_ROW_TOKENS,
    PLAIN_TINTS,
    Cell,
    Segment,
    shared_text,
    whole_text,
)

STYLESHEET = Path(__file__).with_name("tokens.css")
GREY = 4  # A tint.


class Look(NamedTuple):
    name: str
    sample: str
    meaning: str


# The legend: a token style's name in the page, the text that shows it, and its meaning.
LOOKS = {
    "special": Look(
        "special", "<s>", "A control token, such as the end of a text. It is not ordinary text."
    ),
    "added": Look("added", "[A]", "Added to the vocabulary by hand, and always matched whole."),
    "byte": Look(
        "byte fallback", "F0", "The vocabulary lacks this character, so it is spelled in bytes."
    ),
    "partial": Look("partial", "9F", "Holds only part of a character. Its bytes are shown in hex."),
    "unknown": Look(
        "unknown", "{", "The tokenizer cannot spell this. The model never sees the text."
    ),
    "inserted": Look(
        "inserted", "▁", "Put in by the tokenizer. It is not in your text, but it counts."
    ),
    "dropped": Look("dropped", "abc", "Text that is in no token. The model never sees it."),
}
BLANKS = re.compile(r" +|\t|\n")
BLANK_MARKS = {"\t": '<i class="tab">\t</i>', "\n": '<i class="nl"></i>'}


def _spaces(count: int) -> str:
    return f'<i data-dots="{"·" * count}">{" " * count}</i>'


def visible(text: str) -> str:
    """Text as HTML, with whitespace ready to be marked and invisible characters named."""
    marked = BLANKS.sub(
        lambda match: BLANK_MARKS.get(match[0]) or _spaces(len(match[0])), escape(text)
    )
    return wording.INVISIBLE.sub(
        lambda match: f'<i class="unseen">{wording.character_name(match[0])}</i>', marked
    )


@lru_cache(maxsize=20_000)
def _class_and_content(text: str) -> tuple[str, str]:
    """A token's extra class and its content. One leading space needs no element."""
    if text[:1] == " " and text[1:].isprintable() and " " not in text[1:]:
        return " lead", " " + visible(text[1:])
    return "", visible(text)


def cell_html(cell: Cell, straddling: Container[int | None] = ()) -> str:
    """`straddling` holds the indexes of the tokens to mark as lying across syntax."""

    def draw(segment: Segment, classes: str, content: str) -> str:
        mark = " straddles" if segment.token in straddling else ""
        return _segment_html(cell, segment, classes + mark, content)

    parts = []
    for cluster in cell.clusters():
        text = whole_text(cluster)
        if text is not None:
            parts.append(draw(cluster[0], *_class_and_content(text)))
        else:
            chips = (draw(segment, " hex", segment.data.hex(" ").upper()) for segment in cluster)
            glyph = f'<span class="glyph">{visible(shared_text(cluster))}</span>'
            parts.append(f'<span class="cluster">{glyph}{"".join(chips)}</span>')
    if (hidden := cell.high - cell.low - MAX_ROW_TOKENS) > 0:
        parts.append(f'<span class="more">and {hidden:,} more</span>')
    return "".join(parts)


def _segment_html(cell: Cell, segment: Segment, classes: str, content: str) -> str:
    result, index = cell.result, segment.token
    span = f'data-s="{segment.start - cell.start}" data-e="{segment.end - cell.start}"'
    if index is None:
        if not result.dropped_bytes:  # Then a gap is the break between two rows of ids.
            return '<span class="row-end"></span>'
        return f'<span class="t dropped{classes}" {span} title="dropped">{content}</span>'
    id_, kind = result.ids.item(index), KINDS[result.kind_codes.item(index)]
    unaligned = result.unaligned_from is not None and segment.start >= result.unaligned_from
    if segment.start == segment.end:
        classes = " hex" if unaligned or kind == Kind.PARTIAL else " inserted"
        content = visible(result.piece_of(id_)[:80])
    elif " hex" not in classes and (stretches := cell.stretches(segment)):
        classes = classes.replace(" lead", "")
        content = "".join(
            f'<s title="dropped">{visible(text)}</s>' if is_dropped else visible(text)
            for text, is_dropped in stretches
        )
    elif kind == Kind.TEXT and len(segment.data) == segment.end - segment.start <= 16:
        classes += " plain" if segment.data.isascii() else ""
    if unaligned:
        classes += " unaligned"
    if segment.end > cell.end:
        classes += " goes-on"
    if cell.alike is not None and cell.alike[segment.start]:
        classes += " alike"
    # Only a token's first row carries its id.
    identity = f' data-id="{id_}"'
    if segment.start < cell.start:
        classes, identity = classes + " continued", ""
    if index in result.remarks:
        identity += f' data-remark="{result.remarks[index]}"'
    heading = ""
    if isinstance(result, Labelled):
        heading, labels = _labels(result, index, is_first=segment.start >= cell.start)
        identity += labels
    return (
        f'{heading}<span class="t c{segment.tint}{classes}" data-kind="{kind}"{identity} '
        f'data-n="{index - cell.low}" {span}>{content}</span>'
    )


def _labels(result: Labelled, index: int, is_first: bool) -> tuple[str, str]:
    """A chat token's role heading, if it has one, and its HTML attributes."""
    label = result.label(index)
    attributes = f' title="{label_in_words(result, index)}"'
    if label.role:
        attributes += f' data-role="{label.role}"'
    if label.trained is not None:
        attributes += f' data-trained="{str(label.trained).lower()}"'
    if label.cut:
        attributes += " data-cut"
    if label.heading and is_first:
        return f'<span class="heading" data-heading="{label.heading}"></span>', attributes
    return "", attributes


def legend(looks: Iterable[str] = LOOKS) -> str:
    entries = []
    for look in looks:
        name, sample, meaning = map(escape, LOOKS[look])
        classes = f"t is-{look}" + " hex" * (look in ("byte", "partial"))
        term = f'<dt><span aria-hidden="true" class="{classes}">{sample}</span> {name}</dt>'
        entries.append(f'<div title="{meaning}">{term}<dd>{meaning}</dd></div>')
    return f'<dl class="tokens legend">{"".join(entries)}</dl>'


def pieces(texts: Iterable[str], tint: int | None = None) -> str:
    """Texts as a run of tokens, all of one tint or else of each in turn."""
    return "".join(
        f'<span class="t c{tint or place % PLAIN_TINTS}">{visible(text)}</span>'
        for place, text in enumerate(texts)
    )


def report(sentence: str, rows: Iterable[Iterable[str]]) -> str:
    """A notebook's view of a result: a sentence, and a table whose cells are HTML."""
    table = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return styled(f"<p>{escape(sentence)}</p><table>{table}</table>")


def styled(body: str, classes: str = " show-blanks") -> str:
    """HTML with the stylesheet that it needs outside the page."""
    # The last classes keep a notebook from reading a token's dollar signs as mathematics.
    opening = f'<div class="tokens sheet{classes} tex2jax_ignore mathjax_ignore">'
    return f"<style>{stylesheet()}</style>{opening}{body}</div>"


@cache
def stylesheet() -> str:
    return STYLESHEET.read_text("utf-8")
