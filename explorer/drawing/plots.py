"""The colours and layout that all charts share."""

from collections.abc import Iterable
from html import escape
from itertools import cycle

import plotly.graph_objects as go

from explorer.core.wording import on_one_line

# One for each tokenizer. Each carries white text, and shows on a light or a dark page.
PALETTE = ("#3b73d9", "#c85a12", "#18866a", "#a352c7", "#c9406f", "#857419")
TOP_LEFT = {"x": 0, "xref": "container", "y": 1, "yanchor": "top", "pad": {"t": 12, "l": 8}}
GRID = "rgba(128, 128, 128, 0.22)"


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(PALETTE), strict=False))


def label(text: str) -> str:
    """Text escaped for a Plotly label, which interprets tags and knows only some entities."""
    return escape(on_one_line(text), quote=False)


def styled(figure: go.Figure, title: str, x: str = "", y: str = "", height: int = 460) -> go.Figure:
    """The figure in the shared layout: transparent, so the page can recolour it in dark mode."""
    axis = {"gridcolor": GRID, "zerolinecolor": GRID, "automargin": True}
    return figure.update_layout(
        template="none",
        title={"text": title, "font_size": 15, **TOP_LEFT},
        height=height,
        margin={"l": 8, "r": 8, "t": 44, "b": 8, "pad": 4},
        font={"family": "system-ui, sans-serif", "size": 12},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        paper_bgcolor="rgba(0, 0, 0, 0)",
        plot_bgcolor="rgba(0, 0, 0, 0)",
        xaxis={**axis, "title": x},
        yaxis={**axis, "title": y},
    )
