"""Renders tokens for a terminal: in colour, or else with bars between them."""

from collections.abc import Iterator
from functools import lru_cache

from explorer.core.tokens import KINDS, IdRows, Kind, Labelled, Tokenization
from explorer.core.wording import on_one_line
from explorer.drawing.layout import Cell, Rows, Segment, cells, shared_text, whole_text

TINTS = (153, 194, 230, 225, 252, 189, 195)
STYLES = {
    Kind.SPECIAL: "1;97;48;5;55",
    Kind.ADDED: "1;97;48;5;23",
    Kind.BYTE: "4;30;48;5;214",
    Kind.PARTIAL: "4;30;48;5;117",
    Kind.UNKNOWN: "9;97;48;5;124",
}


def lines(result: Tokenization, colour: bool) -> Iterator[str]:
    rows, draw = Rows(result.source), _labelled_token if isinstance(result, Labelled) else _token
    for cell in cells(result, rows, 0, len(rows)):
        parts = []
        for cluster in cell.clusters():
            text = whole_text(cluster)
            if text is not None:
                parts.append(draw(cell, cluster[0], text, colour))
            else:
                chips = (draw(cell, s, s.data.hex(" ").upper(), colour) for s in cluster)
                parts.append(f"{on_one_line(shared_text(cluster))}⟨{'│'.join(chips)}⟩")
        if parts:
            yield ("" if colour else "│").join(parts)


def _labelled_token(cell: Cell, segment: Segment, text: str, colour: bool) -> str:
    """A token with its chat labels: a role's name where it begins, ⟦ ⟧ around a trained run."""
    result, index, drawn = cell.result, segment.token, _token(cell, segment, text, colour)
    if index is None or not isinstance(result, Labelled):
        return drawn
    label = result.label(index)

    def is_edge(neighbour: int) -> bool:
        inside = 0 <= neighbour < len(result) and result.label(neighbour).trained
        return bool(label.trained and not inside)

    if segment.start >= cell.start:
        heading = f"⟨{label.heading}⟩" if label.heading else ""
        drawn = f"{heading}⟦{drawn}" if is_edge(index - 1) else heading + drawn
    return f"{drawn}⟧" if segment.end <= cell.end and is_edge(index + 1) else drawn


def _token(cell: Cell, segment: Segment, text: str, colour: bool) -> str:
    result, index = cell.result, segment.token
    if index is None:
        # Among pasted ids, a gap is the break between two rows.
        return "" if isinstance(result, IdRows) else _dropped(text, colour)
    kind = KINDS[result.kind_codes.item(index)]
    if segment.start == segment.end:
        text = f"⟨+{result.piece_of(int(result.ids[index]))}⟩"
    drawn = ""
    for part, lost in cell.stretches(segment) or [(text, False)]:
        drawn += _dropped(part, colour) if lost else _styled(part, kind, segment.tint, colour)
    return drawn


@lru_cache(maxsize=20_000)
def _styled(text: str, kind: Kind, tint: int, colour: bool) -> str:
    text = on_one_line(text)
    if not colour:
        return f"⟨unknown {text}⟩" if kind == Kind.UNKNOWN else text
    return f"\x1b[{STYLES.get(kind, f'30;48;5;{TINTS[tint]}')}m{text}\x1b[0m"


def _dropped(text: str, colour: bool) -> str:
    text = on_one_line(text)
    return f"\x1b[9;31m{text.replace(' ', '·')}\x1b[0m" if colour else f"⟨dropped {text}⟩"
