"""The charts of a count. Each point that stands for a file has its name as `customdata`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from explorer.core.wording import plural
from explorer.drawing.plots import GRID, label, styled
from explorer.tools.count import summary
from explorer.tools.count.measure import SPENT_ON

Colours = Mapping[str, str]
MAX_BARS = 25
# A file or folder with less than this share of all tokens gets no tile of its own.
SMALLEST_TILE = 0.005
MAX_NAME_LENGTH = 30
PANELS = (
    "Tokens for each identifier",
    "Boundaries between lexemes that fall inside a token",
    "Tokens spent on comments, strings, names and indentation",
)
LEXEME_SORTS = ("comments", "strings", "names", "indentation")
SPENT_NAMES = {
    "non_ascii": "non-ASCII",
    "control": "special or inserted",
    "encoded_data": "base64 or hex",
}
SPENT_COLOURS = "#5b6b8c #a9b4c9 #3f8f7f #d9a441 #b8664a #8e6bb0 #555555 #c9799f".split()  # noqa: SIM905


def _short(name: str) -> str:
    return label(name if len(name) <= MAX_NAME_LENGTH else "…" + name[1 - MAX_NAME_LENGTH :])


def _legend_names(frame: pd.DataFrame) -> dict[str, str]:
    names, lossy = frame["tokenizer"].unique(), set(frame.loc[frame["lossy"], "tokenizer"])
    return {n: f"{_short(n)} (loses text)" if n in lossy else _short(n) for n in names}


def _rows(frame: pd.DataFrame, by: str) -> tuple[pd.DataFrame, str]:
    """The rows that fit in a chart, and a suffix for its title that says which those are."""
    table = summary.by_file(frame, by)
    if by == "file" and len(table.columns) > 1:
        order = summary.most_different(frame)[:MAX_BARS]
        which = f" (the {MAX_BARS} of {len(table):,} that differ most)"
    else:
        order, which = list(table.sum(axis=1).nlargest(MAX_BARS).index), " (the largest)"
    return table.loc[order], which if len(table) > MAX_BARS else ""


def _ticks(names: pd.Index) -> dict[str, object]:
    # Positions, not names, are plotted: two files may shorten to one label.
    return {"tickvals": list(range(len(names))), "ticktext": [_short(name) for name in names]}


def bars(frame: pd.DataFrame, colours: Colours, by: str = "file") -> go.Figure:
    table, which = _rows(frame, by)
    figure = go.Figure()
    for name, shown in _legend_names(frame).items():
        figure.add_bar(
            x=list(range(len(table))),
            y=table[name].tolist(),
            name=shown,
            marker={"color": colours[name], "pattern_shape": "" if shown == _short(name) else "/"},
            customdata=list(table.index) if by == "file" else None,
            hovertext=[label(row) for row in table.index],
            hovertemplate="%{hovertext}<br>%{y:,} tokens",
        )
    # Plotly would hide a name that leans over the edge.
    leaning = {"autotickangles": [0, -50, -90], "ticklabeloverflow": "allow"}
    figure.update_xaxes(showgrid=False, zeroline=False, **leaning, **_ticks(table.index))
    longest = min(max(map(len, table.index)), MAX_NAME_LENGTH)
    return styled(figure, f"Tokens by {by}{which}", y="tokens", height=310 + 6 * longest)


def heat_map(frame: pd.DataFrame, baseline: str, by: str = "file") -> go.Figure:
    table, which = _rows(frame, by)
    extra = table.div(table[baseline].where(table[baseline] > 0), axis=0) - 1
    extreme = float(np.nanmax(extra.abs().to_numpy(), initial=0.05))
    names = _legend_names(frame)
    figure = go.Figure(
        go.Heatmap(
            z=extra.to_numpy().tolist(),
            x=[f"\u200b{names[name]}" for name in table.columns],
            zmin=-min(extreme, 1.5),
            zmax=min(extreme, 1.5),
            colorscale=[[0, "#4393c3"], [0.5, "#f3f1ec"], [1, "#e0794f"]],
            colorbar={"tickformat": "+.0%", "thickness": 12},
            texttemplate="%{z:+.0%}",
            textfont={"color": "#111111"},
            customdata=[[row] * len(names) for row in table.index] if by == "file" else None,
            hovertext=[[label(row)] * len(names) for row in table.index],
            hovertemplate="%{hovertext}<br>%{x}: %{z:+.1%}<extra></extra>",
            xgap=2,
            ygap=2,
        )
    )
    figure.update_yaxes(autorange="reversed", showgrid=False, zeroline=False, **_ticks(table.index))
    figure.update_xaxes(showgrid=False, side="top", ticks="")
    title = f"Tokens compared with {_short(baseline)}{which}"
    return styled(figure, title, height=max(300, 140 + 22 * len(table))).update_layout(margin_t=76)


def treemap(frame: pd.DataFrame, colours: Colours, tokenizer: str) -> go.Figure:
    """A treemap of the folders and files. Each folder's small files share one tile."""
    tokens = frame[frame["tokenizer"] == tokenizer].set_index("file")["tokens"]
    sizes: Counter[PurePosixPath] = Counter()
    for name, size in tokens.items():
        for path in (PurePosixPath(str(name)), *PurePosixPath(str(name)).parents):
            sizes[path] += size
    files = {PurePosixPath(name): name for name in tokens.index}
    smallest = SMALLEST_TILE * tokens.sum()
    large = {path for path, size in sizes.items() if size >= smallest}
    # Each small file, under the nearest folder that has a tile.
    small: dict[PurePosixPath, list[PurePosixPath]] = {}
    for path in sorted(files.keys() - large):
        small.setdefault(next(up for up in path.parents if up in large), []).append(path)
    names, parents = {path: path.name or "all files" for path in large}, {p.parent for p in large}
    for folder, paths in small.items():
        if folder not in parents:
            names[folder] += f"/ ({plural(len(paths), 'file')})"
            continue
        alone = len(paths) == 1 and paths[0].parent == folder
        tile = paths[0] if alone else folder / plural(len(paths), "smaller file")
        names[tile], sizes[tile] = tile.name, sum(sizes[path] for path in paths)
    tiles = sorted(names)
    figure = go.Figure(
        go.Treemap(
            ids=[str(path) for path in tiles],
            parents=["" if path == path.parent else str(path.parent) for path in tiles],
            labels=[label(names[path]) for path in tiles],
            values=[sizes[path] for path in tiles],
            customdata=[files.get(path, "") for path in tiles],
            branchvalues="total",
            marker={
                "colors": ["#5f6672" if path in parents else colours[tokenizer] for path in tiles],
                "line": {"width": 1, "color": "#ffffff"},
            },
            textfont={"color": "#ffffff"},
            texttemplate="%{label}<br>%{value:,}",
            hovertemplate="%{label}<br>%{value:,} tokens, %{percentRoot:.1%} of all<extra></extra>",
        )
    )
    return styled(figure, f"Where the tokens of {_short(tokenizer)} are", height=520)


def context_window(frame: pd.DataFrame, colours: Colours, window: int) -> go.Figure:
    table = summary.by_file(frame)
    table = table.loc[table.mean(axis=1).sort_values(ascending=False).index]
    figure = go.Figure()
    for name, shown in _legend_names(frame).items():
        over = table[name] > window
        figure.add_scatter(
            x=list(range(1, len(table) + 1)),
            y=table[name].tolist(),
            mode="markers",
            name=f"{shown}: {over.sum():,} too long",
            marker={
                "color": colours[name],
                "size": 9 if len(table) < 200 else 5,
                "symbol": np.where(over, "x", "circle").tolist(),
            },
            customdata=list(table.index),
            hovertext=[label(row) for row in table.index],
            hovertemplate="%{hovertext}<br>%{y:,} tokens<extra></extra>",
        )
    line = {"color": "#d0453a", "dash": "dash"}
    edge = {"x": [1, max(len(table), 2)], "y": [window] * 2, "mode": "lines", "line": line}
    figure.add_scatter(**edge, name=f"window: {window:,}", hoverinfo="skip")
    figure.update_yaxes(type="log", dtick="D2", tickformat=",", minorloglabels="complete")
    # The few largest files are the ones that matter, so they get the room.
    figure.update_xaxes(type="log" if len(table) > 100 else "linear", minorloglabels="complete")
    return styled(figure, "Files against the context window", x="files, largest first", y="tokens")


def spent_on(frame: pd.DataFrame) -> go.Figure:
    totals, names = summary.grouped(frame), _legend_names(frame)
    figure = go.Figure()
    for category, colour in zip(SPENT_ON, SPENT_COLOURS, strict=True):
        figure.add_bar(
            x=totals[category].tolist(),
            y=[f"\u200b{names[name]}" for name in totals["tokenizer"]],
            orientation="h",
            name=SPENT_NAMES.get(category, category),
            marker_color=colour,
            hovertemplate="%{x:,} tokens",
        )
    figure.update_layout(barmode="stack", legend_traceorder="normal")
    figure.update_yaxes(autorange="reversed")
    return styled(figure, "What the tokens are spent on", x="tokens", height=220 + 45 * len(totals))


def against_syntax(frame: pd.DataFrame, colours: Colours) -> go.Figure:
    lexed = frame[frame["lexed_tokens"].notna()]
    files = plural(lexed["file"].nunique(), "file")
    title = f"How well do tokens fit the syntax? ({files} of code)"
    if lexed.empty:
        figure = styled(go.Figure(), title, height=160)
        figure.add_annotation(text="Pygments has no lexer for these files.", showarrow=False)
        return figure.update_xaxes(visible=False).update_yaxes(visible=False)
    totals, names = summary.grouped(lexed), _legend_names(lexed)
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
    for name, colour in zip(LEXEME_SORTS, SPENT_COLOURS[2:], strict=False):
        shares = totals[f"{name.removesuffix('s')}_share"].tolist()
        bar = go.Bar(x=shares, y=rows, name=name, marker_color=colour, texttemplate="%{x:.0%}")
        figure.add_trace(bar, row=3, col=1)
    figure.update_traces(orientation="h", hoverinfo="skip", textangle=0)
    styled(figure, title, height=230 + 78 * len(rows))
    figure.update_layout(barmode="stack", legend_traceorder="normal", margin_t=70)
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    figure.update_xaxes(showticklabels=False, showgrid=False, zerolinecolor=GRID, ticks="")
    return figure.update_yaxes(autorange="reversed", automargin=True, showgrid=False, ticks="")
