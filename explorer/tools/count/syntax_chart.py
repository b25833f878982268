"""The chart of how well tokens line up with the code's syntax."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from explorer.core.wording import plural
from explorer.drawing.plots import GRID, styled
from explorer.tools.count import summary
from explorer.tools.count.count_charts import SPENT_COLOURS, Colours, legend_names

PANELS = (
    "Tokens for each identifier",
    "Boundaries between lexemes that fall inside a token",
    "Tokens spent on comments, strings, names and indentation",
)
SPENT_ON = {
    "comment": "comments",
    "string": "strings",
    "name": "names",
    "indentation": "indentation",
}


def chart(frame: pd.DataFrame, colours: Colours) -> go.Figure:
    lexed = frame[frame["lexed_tokens"].notna()]
    files = plural(lexed["file"].nunique(), "file")
    title = f"How well do tokens fit the syntax? ({files} of code)"
    if lexed.empty:
        figure = styled(go.Figure(), title, height=160)
        figure.add_annotation(text="Pygments has no lexer for these files.", showarrow=False)
        return figure.update_xaxes(visible=False).update_yaxes(visible=False)
    totals, names = summary.grouped(lexed), legend_names(lexed)
    # A name that looks like a number must stay a name.
    rows = [f"\u200b{names[name]}" for name in totals["tokenizer"]]
    figure = make_subplots(rows=3, subplot_titles=PANELS, vertical_spacing=0.11)
    for panel, column, form in ((1, "tokens_per_identifier", ".2f"), (2, "inside_share", ".1%")):
        bar = go.Bar(
            x=totals[column].tolist(),
            y=rows,
            marker_color=[colours[name] for name in totals["tokenizer"]],
            texttemplate=f"%{{x:{form}}}",
            showlegend=False,
        )
        figure.add_trace(bar, row=panel, col=1)
    for (sort, name), colour in zip(SPENT_ON.items(), SPENT_COLOURS[2:], strict=False):
        shares = totals[f"{sort}_share"].tolist()
        bar = go.Bar(x=shares, y=rows, name=name, marker_color=colour, texttemplate="%{x:.0%}")
        figure.add_trace(bar, row=3, col=1)
    figure.update_traces(orientation="h", hoverinfo="skip", textangle=0)
    styled(figure, title, height=230 + 78 * len(rows))
    figure.update_layout(barmode="stack", legend_traceorder="normal", margin_t=70)
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    figure.update_xaxes(showticklabels=False, showgrid=False, zerolinecolor=GRID, ticks="")
    return figure.update_yaxes(autorange="reversed", automargin=True, showgrid=False, ticks="")
