"""Draws tokens as a figure: an SVG of shapes and real text, with no CSS, which any editor opens.

Every token has an outline, and each unusual kind a shape of its own, so nothing rests on colour.
An SVG cannot measure its text. So the font is monospace, and each text is centred in its box.
"""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from html import escape
from textwrap import wrap
from typing import NamedTuple

from explorer.core import wording
from explorer.core.tokens import KINDS, Labelled
from explorer.drawing.layout import MAX_ROW_TOKENS, Cell, Segment, shared_text, whole_text
from explorer.drawing.markup import LOOKS, stylesheet

# In pixels. A monospace character is 0.6 of the font's size wide.
SIZE, SMALL, ADVANCE = 14, 10, 0.61
HEIGHT, PADDING, GAP, GUTTER, MARGIN, POINT = 22, 3, 2, 26, 12, 4
# Rows wrap so that the figure is about this wide.
WIDTH, NARROWEST_COLUMN = 1280, 260
MONO = "Menlo, Consolas, 'DejaVu Sans Mono', monospace"
SANS = "Helvetica, Arial, sans-serif"
# The page's light colours, by name.
COLOURS = dict(re.findall(r"--([\w-]+): light-dark\((#\w+)", stylesheet()))
INK, PAPER, FAINT = COLOURS["ink"], COLOURS["paper"], COLOURS["faint"]
NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class TokenStyle(NamedTuple):
    """How the figure draws one kind of token."""

    fill: str
    ink: str = INK
    stroke: str = FAINT
    stroke_width: float = 0.7
    dashes: str = "none"
    radius: int = 4
    prefix: str = ""


BARE = TokenStyle("none", stroke="none")
FADED = TokenStyle("none", FAINT, COLOURS["c4"])
STYLES = {
    "special": TokenStyle("#5b21b6", PAPER, radius=11),
    "added": TokenStyle("#0b6459", PAPER, radius=0),
    "byte": TokenStyle(COLOURS["byte"], INK, COLOURS["byte-line"], 1.8, radius=0),
    "partial": TokenStyle(COLOURS["partial"], INK, COLOURS["partial-line"], 1, "4 2"),
    "unknown": TokenStyle(COLOURS["lost-line"], PAPER, prefix="? "),
    "inserted": TokenStyle(PAPER, INK, INK, 1.6, "1.6 2", prefix="+"),
    "dropped": TokenStyle("url(#hatch)", stroke="none", radius=0),
}
HATCH = (
    '<defs><pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse">'
    f'<rect width="5" height="5" fill="{COLOURS["lost"]}"/>'
    f'<path d="M0 5L5 0" stroke="{COLOURS["lost-line"]}" stroke-width="0.5"/></pattern></defs>'
)


class Box(NamedTuple):
    """A token as it is drawn, or with the style BARE, some words between tokens."""

    # Its text in parts, each with whether it is struck out.
    parts: Sequence[tuple[str, bool]]
    style: TokenStyle = BARE
    size: int = SIZE
    # What is written under it, such as its id.
    caption: str = ""
    trained: bool = False
    # A token that spans rows has a pointed end where it goes on, and a notch where it continues.
    continued: bool = False
    goes_on: bool = False

    @property
    def width(self) -> float:
        text = self.style.prefix + "".join(part for part, _ in self.parts)
        widest = max(_width(text, self.size), _width(self.caption, SMALL))
        return widest + 2 * PADDING + POINT * (self.continued + self.goes_on)


@lru_cache(maxsize=20_000)
def _width(text: str, size: int) -> float:
    # A combining mark takes no room, unless it comes first and has nothing to combine with.
    spacing = (
        c for n, c in enumerate(text) if not n or unicodedata.category(c) not in ("Mn", "Me")
    )
    return ADVANCE * size * sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def boxes(cell: Cell, whitespace: bool, ids: bool, straddling: Container[int | None]) -> list[Box]:
    marks = {" ": "·", "\t": "→   ", "\n": "↵"} if whitespace else {"\t": " " * 4, "\n": " "}

    def shown(text: str) -> str:
        return wording.spelled_out(text).translate(str.maketrans(marks))

    found = []
    for cluster in cell.clusters():
        text = whole_text(cluster)
        if text is None:
            found.append(Box([(shown(shared_text(cluster)), False)]))
        for segment in cluster:
            for box in _boxes_of(cell, segment, text, ids, segment.token in straddling):
                if text is not None:
                    box = box._replace(parts=[(shown(part), lost) for part, lost in box.parts])
                found.append(box)
    if (hidden := cell.high - cell.low - MAX_ROW_TOKENS) > 0:
        found.append(Box([(f"and {hidden:,} more", False)], size=SMALL))
    return found


def _boxes_of(
    cell: Cell, segment: Segment, text: str | None, ids: bool, straddles: bool
) -> Iterator[Box]:
    """A segment's box, after any role's heading. `text` is None for a part of a character."""
    result, index, size = cell.result, segment.token, SMALL if text is None else SIZE
    parts = [(segment.data.hex(" ").upper(), False)]
    if text is not None:
        parts = cell.stretches(segment) or [(text, False)]
    if index is None:
        if result.dropped_bytes:  # Else a gap is the break between two rows of ids.
            yield Box([(part, True) for part, _ in parts], STYLES["dropped"], size)
        return
    id_, kind = result.ids.item(index), KINDS[result.kind_codes.item(index)]
    style = STYLES.get(kind, TokenStyle(COLOURS[f"c{segment.tint}"]))
    if segment.start == segment.end:
        parts = [(result.piece_of(id_)[:80], False)]
        style = STYLES["inserted"] if index in result.inserted else style
    if index in result.remarks:
        style = TokenStyle(COLOURS["c4"])
    if cell.alike is not None and cell.alike[segment.start]:
        style = FADED
    if straddles:
        style = style._replace(stroke=COLOURS["lost-line"], stroke_width=2)
    continued, trained = segment.start < cell.start, False
    if isinstance(result, Labelled):
        label = result.label(index)
        parts, trained = [(part, lost or label.cut) for part, lost in parts], bool(label.trained)
        if label.heading and not continued:
            yield Box([(label.heading.upper(), False)], size=SMALL)
    caption = result.remarks.get(index, str(id_) if ids and not continued else "")
    yield Box(parts, style, size, caption, trained, continued, segment.end > cell.end)


def svg(
    columns: Mapping[str, Sequence[list[Box]]], looks: Iterable[str], notes: Iterable[str]
) -> str:
    """A figure from each column's title and rows of boxes, with a legend and notes under it."""
    room = max(WIDTH / len(columns) - GUTTER, NARROWEST_COLUMN)
    wrapped = [[_lines(row, room) for row in rows] for rows in columns.values()]
    shapes, lefts = [], [float(MARGIN)]
    for title, rows in zip(columns, wrapped, strict=True):
        lines = (sum(box.width + GAP for box in line) for row in rows for line in row)
        width = max([_width(title, SIZE), *lines])
        shapes.append(_words(title, lefts[-1], MARGIN + SIZE, 'font-weight="bold"'))
        shapes.append(f'<path d="M{lefts[-1]:.1f} {MARGIN + HEIGHT}h{width:.1f}" stroke="{INK}"/>')
        lefts.append(lefts[-1] + width + GUTTER)
    y = MARGIN + HEIGHT + 8
    for number in range(max(map(len, wrapped))):
        across = [rows[number] if number < len(rows) else [] for rows in wrapped]
        captioned = any(box.caption for row in across for line in row for box in line)
        pitch = HEIGHT + 4 + (SMALL + 2) * captioned
        for left, row in zip(lefts, across, strict=False):
            for place, line in enumerate(row):
                shapes += _line(line, left, y + place * pitch)
        y += pitch * max(map(len, across))
    right = lefts[-1] - GUTTER
    legend = [Box([(LOOKS[look].name, False)], STYLES[look], SMALL) for look in looks]
    for line in _lines([Box([("Key:", False)], size=SMALL), *legend] if legend else [], right):
        shapes += _line(line, MARGIN, y + 12, gap=8)
        right = max(right, MARGIN + sum(box.width + 8 for box in line))
        y += HEIGHT + 12
    for words in (part for note in notes for part in wrap(note, int(right / (0.55 * SIZE)))):
        y += SIZE + 4
        shapes.append(_words(words, MARGIN, y, f'font-size="{SIZE - 2}"'))
    width, height = round(right + MARGIN), y + MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{MONO}" font-size="{SIZE}" fill="{INK}">',
        f"<title>{_escaped('; '.join(columns))}</title>{HATCH}",
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        *shapes,
        "</svg>\n",
    ])  # fmt: skip


def _lines(row: list[Box], room: float) -> list[list[Box]]:
    """A row, wrapped. A bare character or heading stays with the token after it."""
    lines: list[list[Box]] = []
    used = room
    for before, box, after in zip([None, *row], row, [*row[1:], None], strict=False):
        needed = box.width + (after.width if after and box.style is BARE else 0)
        if not before or (used + needed > room and before.style is not BARE):
            lines.append([])
            used = 0
        lines[-1].append(box)
        used += box.width + GAP
    return lines


def _line(line: list[Box], x: float, y: int, gap: int = GAP) -> Iterator[str]:
    for box in line:
        yield "".join(_shapes(box, x, y))
        x += box.width + gap


def _shapes(box: Box, x: float, y: int) -> Iterator[str]:
    style, width = box.style, box.width
    paint = f'fill="{style.fill}" stroke="{style.stroke}" stroke-width="{style.stroke_width}"'
    paint += f' stroke-dasharray="{style.dashes}"' * (style.dashes != "none")
    if box.continued or box.goes_on:
        point, notch, half = POINT * box.goes_on, POINT * box.continued, HEIGHT // 2
        right = f"h{width - point:.1f}l{point} {half}l{-point} {half}"
        yield f'<path d="M{x:.1f} {y}{right}H{x:.1f}l{notch} {-half}z" {paint}/>'
    elif style is not BARE:
        place = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="{HEIGHT}"'
        yield f'<rect {place} rx="{style.radius}" {paint}/>'
    if box.trained:
        bar = f"M{x:.1f} {y + HEIGHT}h{width:.1f}"
        yield f'<path d="{bar}" stroke="{COLOURS["trained"]}" stroke-width="3.5"/>'
    text = style.prefix + "".join(
        f'<tspan text-decoration="line-through">{_escaped(part)}</tspan>'
        if lost
        else _escaped(part)
        for part, lost in box.parts
    )
    centred = f'<text x="{x + width / 2:.1f}" text-anchor="middle" xml:space="preserve"'
    baseline = y + HEIGHT // 2 + round(box.size / 3)
    yield f'{centred} y="{baseline}" font-size="{box.size}" fill="{style.ink}">{text}</text>'
    if box.caption:
        under = f'y="{y + HEIGHT + SMALL + 1}" font-size="{SMALL}" fill="{FAINT}"'
        yield f"{centred} {under}>{_escaped(box.caption)}</text>"


def _words(text: str, x: float, y: int, font: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" font-family="{SANS}" {font}>{_escaped(text)}</text>'


@lru_cache(maxsize=20_000)
def _escaped(text: str) -> str:
    shown = NOT_IN_XML.sub(lambda found: f"⟨{wording.character_name(found[0])}⟩", text)
    return escape(wording.on_one_line(shown), quote=False)
