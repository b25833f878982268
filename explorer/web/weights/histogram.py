"""The chart of how far a model's tokens lie from its untrained rows."""

import numpy as np
import plotly.graph_objects as go

from explorer.drawing.plots import PALETTE, styled
from explorer.model.judge import Weights

BARS = 60
COLOURS = {"never": PALETTE[4], "barely": PALETTE[1], "trained": "#8a93a3"}


def histogram(weights: Weights) -> go.Figure:
    """The counts are on a log scale, since the untrained tokens are few."""
    ids = weights.ids[np.isfinite(weights.distances[weights.ids])]
    distances, states = weights.distances[ids], weights.states[ids]
    edges = np.linspace(0, distances.max(initial=0.1), BARS + 1)
    figure = go.Figure()
    for state, colour in COLOURS.items():
        counts = np.histogram(distances[states == state], edges)[0]
        hover = f"%{{y:,}} {state}, at about %{{x:.2f}}<extra></extra>"
        middles, heights = ((edges[1:] + edges[:-1]) / 2)[counts > 0], counts[counts > 0]
        bars = {"x": middles.tolist(), "y": heights.tolist(), "width": edges[1]}
        figure.add_bar(**bars, name=state, marker_color=colour, hovertemplate=hover)
    # A loose group has no radius, and reaches about as far as its spread.
    reach = max(weights.radius or (weights.group.spread if weights.group else 0), edges[1])
    figure.add_vrect(0, reach, fillcolor=COLOURS["never"], opacity=0.15, line_width=0)
    label = {"text": "← untrained", "showarrow": False, "xanchor": "left"}
    figure.add_annotation(x=reach, y=0.95, yref="paper", **label)
    styled(
        figure, "How far is each token from the untrained rows?", "cosine distance", "tokens", 340
    )
    return figure.update_layout(barmode="stack").update_yaxes(type="log", dtick=1)
