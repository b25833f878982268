"""Draws the README's picture from the explorer's own output: python docs/picture.py"""

from html import escape
from pathlib import Path

import explorer
from explorer.drawing.invisible import on_one_line
from explorer.drawing.layout import Rows, cells, shared_text, whole_text
from explorer.tokens import KINDS

TEXT = 'def greet(name):\n    if name:\n        say("𝔘", 2026)\n<|endoftext|>'
NAMES = ("o200k_base", "gpt2", "mistral-v3")
TINTS = ("#c5dbff", "#fbeab0", "#c2eccb", "#f6cfea", "#dadee6", "#bfe9ec", "#ddd5fb")
BOXES = {
    "special": 'fill="#5b21b6" rx="10"',
    "byte": 'fill="#ffc266" stroke="#8a4b00"',
    "partial": 'fill="#f2fbff" stroke="#0a6ea8" stroke-dasharray="3 2"',
}
LETTER, ROW, COLUMN = 8.4, 26, 320


def box(x: float, y: float, text: str, look: str, ink: str = "#16181d") -> tuple[str, float]:
    shown = on_one_line(text).replace(" ", "·")
    width = LETTER * len(shown) + 2
    shape = f'<rect x="{x:.1f}" y="{y}" width="{width - 1:.1f}" height="22" {look}/>'
    label = f'<text x="{x + width / 2:.1f}" y="{y + 16}" fill="{ink}" text-anchor="middle">'
    return f"{shape}{label}{escape(shown)}</text>", x + width


def column(name: str, left: int) -> list[str]:
    result = explorer.load(name).tokenize(TEXT)
    rows = Rows(result.source)
    parts = [f'<text x="{left}" y="28" font-weight="bold">{name}: {len(result)} tokens</text>']
    for cell in cells(result, rows, 0, len(rows)):
        x, y = float(left), 42 + ROW * cell.row
        for cluster in cell.clusters():
            whole = whole_text(cluster)
            if whole is None:
                drawn, x = box(x, y, shared_text(cluster), 'fill="none"')
                parts.append(drawn)
            for stretch in cluster:
                kind = KINDS[result.kind_codes[stretch.token]]
                look = BOXES.get(kind, f'fill="{TINTS[stretch.tint]}" rx="4"')
                ink = "#ffffff" if kind == "special" else "#16181d"
                drawn, x = box(x, y, whole or stretch.data.hex().upper(), look, ink)
                parts.append(drawn)
    return parts


if __name__ == "__main__":
    body = [part for n, name in enumerate(NAMES) for part in column(name, 16 + n * COLUMN)]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {len(NAMES) * COLUMN} 160" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">'
        '<rect width="100%" height="100%" rx="8" fill="#ffffff" stroke="#d5d9e0"/>'
    )
    Path(__file__).with_name("tokens.svg").write_text("\n".join([head, *body, "</svg>\n"]), "utf-8")
