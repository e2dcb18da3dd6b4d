"""The report's charts. Each takes rows of a table and gives a Plotly figure."""

from html import escape
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from matchlake.hearthstone.validation.metrics import LAST_TURN

BLUE, ORANGE, GREY = "#2563eb", "#ea580c", "#9ca3af"
ROLE_COLOURS = {"blue": BLUE, "red": "#dc2626", "purple": "#9333ea", "grey": GREY}
SERIES_COLOURS = (BLUE, ORANGE, "#16a34a", "#9333ea")
ROLE_NAMES = {"both": "carry and support", "neither": "other"}
SWINGS = 3


def text(values: pd.Series) -> list[str]:
    """Plotly reads some HTML in labels; a name must stay text."""
    return [escape(str(value), quote=False) for value in values]


def styled(figure: go.Figure, x: str = "", y: str = "", height: int = 340) -> go.Figure:
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    figure.update_layout(
        template="plotly_white", height=height, margin={"l": 10, "r": 10, "t": 30, "b": 10}, legend=legend, font_size=13
    )
    return figure.update_xaxes(title=x, automargin=True).update_yaxes(title=y, automargin=True, ticklabelstandoff=6)


def movers(rates: pd.DataFrame, unit: str) -> go.Figure:
    rates = rates.iloc[::-1]
    names = text(rates.item + " · " + rates.zone.str.replace("_", " "))
    bars = [
        go.Bar(y=names, x=rates[column], name=name, orientation="h", marker_color=colour)
        for column, name, colour in (("value", "now", ORANGE), ("reference_value", "reference", GREY))
    ]
    figure = styled(go.Figure(bars), f"share of {unit}", height=90 + 30 * len(rates))
    return figure.update_xaxes(tickformat=".0%").update_layout(legend_traceorder="reversed")


def curve(points: pd.DataFrame, x: str, y: str) -> go.Figure:
    figure = go.Figure(
        go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot"}, showlegend=False)
    )
    for colour, (name, rows) in zip(cycle(SERIES_COLOURS), points.sort_values("point").groupby("series")):
        figure.add_scatter(x=rows.x, y=rows.y, name=escape(str(name)), mode="lines", line_color=colour)
    return styled(figure, x, y)


def auc_by(figures: pd.DataFrame, x: str) -> go.Figure:
    figure, is_turn = go.Figure(), x == "turn"
    for colour, (name, rows) in zip(cycle(SERIES_COLOURS), figures.groupby("series")):
        if is_turn and rows.low.notna().any():  # A turn that too few games reach for an interval is only noise.
            rows = rows[rows.low.notna()]
        rows = rows.assign(x=rows.slice_value.astype(int) if is_turn else rows.slice_value + " cards").sort_values("x")
        error = {"array": rows.high - rows.value, "arrayminus": rows.value - rows.low, "thickness": 1, "width": 2}
        figure.add_scatter(
            x=rows.x,
            y=rows.value,
            error_y=error,
            line_color=colour,
            marker_color=colour,
            name=escape(str(name)),
            mode="lines+markers" if is_turn else "markers",
        )
    figure = styled(figure, x, "AUC").update_layout(scattermode="group", showlegend=True)
    lowest = min([0.5, *figures.low.dropna(), *figures.value])
    return figure.update_xaxes(labelalias={str(LAST_TURN): f"{LAST_TURN}+"}).update_yaxes(range=[lowest - 0.02, 1.02])


def importance(shares: pd.DataFrame) -> go.Figure:
    shares = shares.iloc[::-1]
    bars = go.Bar(y=text(shares.feature), x=shares.importance, orientation="h", marker_color=BLUE)
    return styled(go.Figure(bars), "share of gain", height=70 + 22 * len(shares)).update_xaxes(tickformat=".0%")


def study(cells: pd.DataFrame) -> go.Figure:
    could_split = cells.groupby("min_rows_in_leaf").holdout_auc.transform(lambda aucs: (aucs != 0.5).any())
    cells = cells[could_split.astype(bool) | ~could_split.any()]
    measures = {"holdout_auc": "reported"} | ({"test_auc": "on the test set"} if cells.test_auc.notna().any() else {})
    splits = {"games": "Split by game", "rows": "Split by row (leaky)"}
    titles = [f"{split}: AUC {measure}" for measure in measures.values() for split in splits.values()]
    figure = make_subplots(len(measures), 2, subplot_titles=titles, horizontal_spacing=0.12, vertical_spacing=0.2)
    for row, column in enumerate(measures, 1):
        for place, split in enumerate(splits, 1):
            grid = cells[cells.split == split].pivot(index="min_rows_in_leaf", columns="leaves", values=column)
            labels = {"x": [f"{n:,}" for n in grid.columns], "y": [f"{n:,}" for n in grid.index]}
            figure.add_heatmap(
                z=grid.to_numpy(), **labels, coloraxis="coloraxis", texttemplate="%{z:.3f}", row=row, col=place
            )
    figure = styled(figure, "leaves", "rows in a leaf", 310 * len(measures)).update_annotations(font_size=13)
    return (
        figure.update_layout(coloraxis={"colorscale": ["#ffffff", "#60a5fa"], "showscale": False})
        .update_xaxes(type="category")
        .update_yaxes(type="category")
    )


def game(steps: pd.DataFrame) -> go.Figure:
    """`steps` is one game's snapshots in order."""
    within = steps.groupby("turn").cumcount() / steps.groupby("turn").turn.transform("size")
    steps = steps.assign(x=steps.turn + within, swing=steps.win_probability.diff())
    figure = go.Figure(
        go.Scatter(
            x=steps.x,
            y=steps.win_probability,
            mode="lines+markers",
            marker_size=4,
            line_color=BLUE,
            hovertemplate="%{y:.0%}<extra></extra>",
        )
    )
    for swing in steps.loc[steps.swing.abs().dropna().nlargest(SWINGS).index].itertuples():
        rise = 45 if swing.win_probability > 0.8 else -45
        figure.add_annotation(
            x=swing.x,
            y=swing.win_probability,
            text=f"{100 * swing.swing:+.0f} points",
            ay=rise,
            ax=25,
            font_color=ORANGE,
            arrowcolor=ORANGE,
            bgcolor="white",
        )
    figure.add_hline(0.5, line={"color": GREY, "dash": "dot"})
    return (
        styled(figure, "the player's turn", "win probability")
        .update_yaxes(range=[0, 1.02], tickformat=".0%")
        .update_xaxes(dtick=1)
    )


def hero_map(heroes: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for (role, colour), rows in heroes.groupby(["role", "role_colour"]):
        figure.add_scatter(
            x=rows.pca_x.tolist(),
            y=rows.pca_y.tolist(),
            name=ROLE_NAMES.get(str(role), role),
            mode="markers",
            marker={"color": ROLE_COLOURS[str(colour)], "size": 11},
            hovertext=text(rows["name"]),
            hoverinfo="text",
            customdata=rows["name"].tolist(),
        )
    return styled(figure, "first principal component", "second principal component", 520)
