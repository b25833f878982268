"""The histogram of record lengths. A bar's `customdata` is the place of one of its records."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from explorer.core.tokens import Ints
from explorer.drawing.plots import PALETTE, styled
from explorer.tools.audit.report import Summary
from explorer.tools.audit.results import lengths_of

BINS = 40
CUT_COLOUR = "#d0453a"
# When the longest record or the limit is this many times the median, the scale is logarithmic.
LONG_TAIL = 12


def histogram(frame: pd.DataFrame, summary: Summary) -> go.Figure:
    limit, tokens = summary["max_length"], lengths_of(frame)
    noun = "document" if "shards" in summary else "record"
    order = np.argsort(tokens, kind="stable")
    longest = max(summary["longest"], 1)
    logarithmic = max(longest, limit or 0) > LONG_TAIL * max(summary["median"], 1)
    edges = _edges(int(tokens[tokens > 0].min(initial=longest)), longest, limit, logarithmic)
    # A bar holds the lengths above its left edge, up to and with its right one.
    ends = tokens[order].searchsorted(edges, "right")
    scale = np.log10 if logarithmic else np.asarray
    places = scale(edges + 0.5)
    figure, place = go.Figure(), [key for key in ("file", "row", "sequence") if key in frame]
    over = edges[1:] > (limit or np.inf)
    for name, colour, chosen in (("whole", PALETTE[0], ~over), ("cut", CUT_COLOUR, over)):
        bins = np.flatnonzero(chosen & (np.diff(ends) > 0))
        figure.add_bar(
            x=((places[bins] + places[bins + 1]) / 2).tolist(),
            width=(0.94 * np.diff(places)[bins]).tolist(),
            y=np.diff(ends)[bins].tolist(),
            name=name,
            marker_color=colour,
            customdata=frame.iloc[order[ends[bins + 1] - 1]][place].to_numpy().tolist(),
            hovertext=[f"{edges[at] + 1:,} to {edges[at + 1]:,} tokens" for at in bins],
            hovertemplate="%{hovertext}<br>%{y:,} " + f"{noun}s<extra></extra>",
        )
    if limit:
        at = float(scale(limit + 0.5))
        figure.add_scatter(
            x=[at, at],
            y=[0, 1.05 * int(np.diff(ends).max())],
            mode="lines",
            line={"color": CUT_COLOUR, "dash": "dash"},
            name=f"limit: {limit:,}",
            hoverinfo="skip",
        )
    if logarithmic:
        ticks = [step * 10**power for power in range(9) for step in (1, 2, 5)]
        figure.update_xaxes(tickvals=np.log10(ticks).tolist(), ticktext=[f"{t:,}" for t in ticks])
    elif np.ptp([*edges, limit or longest]) < 8:
        figure.update_xaxes(dtick=1)  # There is no such length as 4.5.
    figure.update_xaxes(showgrid=False, zeroline=False, tickformat=",")
    figure.update_yaxes(tickformat=",d", dtick=1 if np.diff(ends).max() < 6 else None)
    figure.update_layout(barmode="overlay", showlegend=bool(limit))
    axis = f"tokens in a {noun}{' (logarithmic)' if logarithmic else ''}"
    return styled(figure, f"How long are the {noun}s?", x=axis, y=f"{noun}s", height=340)


def _edges(shortest: int, longest: int, limit: int | None, logarithmic: bool) -> Ints:
    """The edges of the bins. The limit is one, so no bar mixes whole and truncated records."""
    if logarithmic:
        edges = np.geomspace(shortest, longest, BINS).round()
        return np.unique([shortest - 1, *edges[1:], min(limit or longest, longest)]).astype(int)
    step = (longest - shortest) // BINS + 1
    first = shortest - 1 - (shortest - 1 - (limit or 0)) % step
    return np.arange(first, longest + step, step).clip(0)
