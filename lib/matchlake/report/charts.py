"""The report's charts. Each takes rows of a table and gives a Plotly figure."""

from html import escape
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from matchlake.hearthstone.validation.binning import LAST_TURN

BLUE = "#2563eb"
ORANGE = "#ea580c"
GREY = "#9ca3af"
RED = "#dc2626"
PURPLE = "#9333ea"
GREEN = "#16a34a"
ROLE_COLOURS = {"blue": BLUE, "red": RED, "purple": PURPLE, "grey": GREY}
SERIES_COLOURS = (BLUE, ORANGE, GREEN, PURPLE)
GUIDE_LINE = {"color": GREY, "dash": "dot"}
ROLE_NAMES = {"both": "carry and support", "neither": "other"}
SPLIT_TITLES = {"games": "Split by game", "rows": "Split by row (leaky)"}
SWINGS_SHOWN = 3


def movers(rates: pd.DataFrame, unit: str) -> go.Figure:
    """Bars of each item's share now and in the reference, from rows of `ops.drift`."""
    rates = rates.iloc[::-1]  # Plotly draws the first bar at the bottom.
    labels = _escaped(rates.item + " · " + rates.zone.str.replace("_", " "))
    figure = go.Figure()
    figure.add_bar(y=labels, x=rates.value, name="now", orientation="h", marker_color=ORANGE)
    figure.add_bar(y=labels, x=rates.reference_value, name="reference", orientation="h", marker_color=GREY)
    _style(figure, f"share of {unit}", height=90 + 30 * len(rates))
    figure.update_xaxes(tickformat=".0%")
    figure.update_layout(legend_traceorder="reversed")
    return figure


def curve(points: pd.DataFrame, x_title: str, y_title: str) -> go.Figure:
    """A ROC or calibration curve for each series, over the diagonal."""
    figure = go.Figure()
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", line=GUIDE_LINE, showlegend=False)
    for colour, (name, rows) in zip(cycle(SERIES_COLOURS), points.sort_values("point").groupby("series")):
        figure.add_scatter(x=rows.x, y=rows.y, name=escape(str(name)), mode="lines", line_color=colour)
    _style(figure, x_title, y_title)
    return figure


def auc_by(aucs: pd.DataFrame, slice_name: str) -> go.Figure:
    """Each series' AUC with its interval, by `turn` or by `route`."""
    figure = go.Figure()
    for colour, (name, rows) in zip(cycle(SERIES_COLOURS), aucs.groupby("series")):
        if slice_name == "turn":
            points, mode = _turn_points(rows), "lines+markers"
        else:
            points, mode = _route_points(rows), "markers"
        above, below = points.high - points.value, points.value - points.low
        figure.add_scatter(
            x=points.x,
            y=points.value,
            error_y={"array": above, "arrayminus": below, "thickness": 1, "width": 2},
            line_color=colour,
            marker_color=colour,
            name=escape(str(name)),
            mode=mode,
        )
    _style(figure, slice_name, "AUC")
    figure.update_layout(scattermode="group", showlegend=True)
    figure.update_xaxes(labelalias={str(LAST_TURN): f"{LAST_TURN}+"})
    lowest = min([0.5, *aucs.low.dropna(), *aucs.value])
    figure.update_yaxes(range=[lowest - 0.02, 1.02])
    return figure


def importance(importances: pd.DataFrame) -> go.Figure:
    """Bars of each feature's share of the trees' gain."""
    importances = importances.iloc[::-1]
    figure = go.Figure()
    figure.add_bar(y=_escaped(importances.feature), x=importances.importance, orientation="h", marker_color=BLUE)
    _style(figure, "share of gain", height=70 + 22 * len(importances))
    figure.update_xaxes(tickformat=".0%")
    return figure


def study(cells: pd.DataFrame) -> go.Figure:
    """Heatmaps of AUC by tree size: a column for each way to split, and a row for each set that was scored."""
    cells = _without_untrained_rows(cells)
    auc_titles = {"holdout_auc": "reported"}
    if cells.test_auc.notna().any():
        auc_titles["test_auc"] = "on the test set"
    titles = [f"{split}: AUC {auc}" for auc in auc_titles.values() for split in SPLIT_TITLES.values()]
    figure = make_subplots(
        len(auc_titles), len(SPLIT_TITLES), subplot_titles=titles, horizontal_spacing=0.12, vertical_spacing=0.2
    )
    for row, auc_column in enumerate(auc_titles, 1):
        for column, split in enumerate(SPLIT_TITLES, 1):
            grid = cells[cells.split == split].pivot(index="min_rows_in_leaf", columns="leaves", values=auc_column)
            figure.add_heatmap(
                z=grid.to_numpy(),
                x=[f"{leaves:,}" for leaves in grid.columns],
                y=[f"{leaf_size:,}" for leaf_size in grid.index],
                coloraxis="coloraxis",
                texttemplate="%{z:.3f}",
                row=row,
                col=column,
            )
    _style(figure, "leaves", "rows in a leaf", height=310 * len(auc_titles))
    figure.update_annotations(font_size=13)
    figure.update_layout(coloraxis={"colorscale": ["#ffffff", "#60a5fa"], "showscale": False})
    figure.update_xaxes(type="category")
    figure.update_yaxes(type="category")
    return figure


def game(snapshots: pd.DataFrame) -> go.Figure:
    """The win probability through one game, with its largest swings marked. The snapshots are in order."""
    # A turn's snapshots are spread evenly up to the next turn.
    by_turn = snapshots.groupby("turn")
    x = snapshots.turn + by_turn.cumcount() / by_turn.turn.transform("size")
    probability = snapshots.win_probability
    figure = go.Figure()
    figure.add_scatter(
        x=x,
        y=probability,
        mode="lines+markers",
        marker_size=4,
        line_color=BLUE,
        hovertemplate="%{y:.0%}<extra></extra>",
    )
    swings = probability.diff()
    for index in swings.abs().dropna().nlargest(SWINGS_SHOWN).index:
        _mark_swing(figure, float(x[index]), float(probability[index]), float(swings[index]))
    figure.add_hline(0.5, line=GUIDE_LINE)
    _style(figure, "the player's turn", "win probability")
    figure.update_yaxes(range=[0, 1.02], tickformat=".0%")
    figure.update_xaxes(dtick=1)
    return figure


def hero_map(heroes: pd.DataFrame) -> go.Figure:
    """The heroes' embeddings in two dimensions, coloured by role."""
    figure = go.Figure()
    for (role, colour), rows in heroes.groupby(["role", "role_colour"]):
        figure.add_scatter(
            x=rows.pca_x.tolist(),
            y=rows.pca_y.tolist(),
            name=ROLE_NAMES.get(str(role), role),
            mode="markers",
            marker={"color": ROLE_COLOURS[str(colour)], "size": 11},
            hovertext=_escaped(rows["name"]),
            hoverinfo="text",
            customdata=rows["name"].tolist(),
        )
    _style(figure, "first principal component", "second principal component", height=520)
    return figure


def _escaped(labels: pd.Series) -> list[str]:
    """Plotly reads some HTML in labels; a name must stay text."""
    return [escape(str(label), quote=False) for label in labels]


def _style(figure: go.Figure, x_title: str = "", y_title: str = "", height: int = 340) -> None:
    """Give a figure the report's look."""
    figure.update_layout(
        template="plotly_white",
        height=height,
        margin={"l": 10, "r": 10, "t": 30, "b": 10},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
        font_size=13,
    )
    figure.update_xaxes(title=x_title, automargin=True)
    figure.update_yaxes(title=y_title, automargin=True, ticklabelstandoff=6)


def _turn_points(aucs: pd.DataFrame) -> pd.DataFrame:
    has_interval = aucs.low.notna()
    if has_interval.any():  # A turn that too few games reach for an interval is only noise.
        aucs = aucs[has_interval]
    return aucs.assign(x=aucs.slice_value.astype(int)).sort_values("x")


def _route_points(aucs: pd.DataFrame) -> pd.DataFrame:
    return aucs.assign(x=aucs.slice_value + " cards").sort_values("x")


def _without_untrained_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Leave out the leaf sizes at which no tree could split, so that every AUC is 0.5, unless that is all of them."""
    trained_sizes = cells.min_rows_in_leaf[cells.holdout_auc != 0.5]
    if trained_sizes.empty:
        return cells
    return cells[cells.min_rows_in_leaf.isin(trained_sizes)]


def _mark_swing(figure: go.Figure, x: float, probability: float, swing: float) -> None:
    # The label goes above its point, unless that is near the top of the chart.
    label_offset = 45 if probability > 0.8 else -45
    figure.add_annotation(
        x=x,
        y=probability,
        text=f"{100 * swing:+.0f} points",
        ay=label_offset,
        ax=25,
        font_color=ORANGE,
        arrowcolor=ORANGE,
        bgcolor="white",
    )
