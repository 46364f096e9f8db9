"""Report sections on the selected lines, for a selection meeting."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.arrays import subsample_evenly
from fieldcast.data.directions import Directions, get_sign
from fieldcast.reporting.page import Section
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_PANELS,
    MAX_POINTS,
    add_legend,
    create_panels,
    draw_heat_map,
    encode_figure,
    format_label,
    get_label_margin,
    get_series_style,
    has_space_for_labels,
    label_points,
)
from fieldcast.reporting.tables import shorten_trait_names
from fieldcast.selection.ranking import INDEX

# Layout: the selected lines that are named in a plot, and the traits that get a heat map.
_MAX_NAMED_LINES, _MAX_HEAT_MAPS = 30, 2
# Size limit: the observed cells that are marked in a heat map.
_MAX_MARKED_CELLS = 3000


def create_selection_sections(tables: dict[str, pd.DataFrame], directions: Directions) -> list[Section]:
    """Return the sections for the result `tables` of `predict`, given the traits' `directions`."""
    ranking, selection = tables["ranking"], tables["selection"]
    traits = [trait for trait in ranking["trait"].unique() if trait != INDEX]
    criterion = next(iter(selection["trait"]), None)
    selected = pd.Index(selection.loc[selection["trait"] == criterion, "line"])
    subject = f"the lines selected by {shorten_trait_names(str(criterion))}"
    sections = [
        Section(
            "Expected gain",
            "The selected lines' predicted mean less that of all candidates, in each trait's units. It applies to "
            "the target environments. Where lines rank differently from season to season, less of it will recur.",
            table=tables["expected_gain"],
        )
    ]
    if len(traits) > 1:
        values = ranking.pivot(index="line", columns="trait", values="value")[traits]
        note = "Predicted values of the candidates." + f" Orange marks {subject}." * bool(len(selected))
        sections.append(Section("Trait against trait", note, _plot_trait_pairs(values, selected)))
    predictions = tables["predictions"]
    if len(selected) and predictions["environment"].nunique() > 1:
        shown_traits = [criterion] if criterion != INDEX else [trait for trait in traits if trait in directions]
        shown_traits = shown_traits[:_MAX_HEAT_MAPS]
        is_shown = predictions["trait"].isin(shown_traits) & predictions["line"].isin(ranking["line"])
        note = (
            f"Predictions for {subject}, less the candidates' average in each environment. Blue is better than average "
            "and red is worse. A dot marks where the line was grown."
        )
        figure = _plot_performance(predictions[is_shown], selected[:_MAX_NAMED_LINES], directions)
        sections.append(Section("The selected lines over environments", note, figure))
    if len(trend := tables["genetic_trend"]):
        note = (
            "The mean predicted value of the lines that were tested in each year, without the checks. Years are linked "
            "only by shared lines and relatives, and predictions are shrunk, so the true trend may be steeper."
        )
        sections.append(Section("Genetic trend", note, _plot_trend(trend), trend))
    return sections


@encode_figure
def _plot_trait_pairs(values: pd.DataFrame, selected: pd.Index) -> Figure:
    pairs = list(combinations(values.columns, 2))[:MAX_PANELS]
    figure, all_axes = create_panels([""] * len(pairs), height=3.2, left=0.85, width=10 if len(pairs) > 1 else 7)
    sample = values.iloc[subsample_evenly(np.arange(len(values)), MAX_POINTS)]
    marked = values.loc[selected[:MAX_POINTS]]
    for (vertical, horizontal), axes in zip(pairs, all_axes, strict=True):
        axes.plot(sample[horizontal], sample[vertical], ".", color=GREY, alpha=0.5, markersize=5)
        axes.plot(marked[horizontal], marked[vertical], "o", color=COLOURS[1], markersize=4.5)
        axes.set(xlabel=format_label(horizontal, 40), ylabel=format_label(vertical, 40))
        axes.locator_params(nbins=6)
        axes.margins(0.08)
        label_points(axes, marked[[horizontal, vertical]].head(_MAX_NAMED_LINES))
    return figure


@encode_figure
def _plot_performance(predictions: pd.DataFrame, selected: pd.Index, directions: Directions) -> Figure:
    names = predictions["environment"].unique()
    left, height = get_label_margin(selected), 0.17 * len(selected) + 0.2
    width = float(np.clip(left + 1.2 + 0.4 * len(names), 6, 10))
    has_labels = has_space_for_labels(len(names), width - left - 1.2)
    bottom = get_label_margin(names) if has_labels else 0.4
    by_trait = dict(list(predictions.groupby("trait", sort=False)))
    figure, all_axes = create_panels(by_trait, 1, height, left, right=1.2, bottom=bottom, width=width)
    for (trait, rows), axes in zip(by_trait.items(), all_axes, strict=True):
        means = rows.groupby("environment")["predicted"].mean()
        cells = rows[rows["line"].isin(selected)].pivot(index="line", columns="environment").loc[selected]
        deviations = (cells["predicted"].astype(float) - means)[names]
        limit = float(deviations.abs().max(axis=None)) or 1.0
        image = draw_heat_map(
            axes, deviations, "RdBu" if get_sign(directions, trait) > 0 else "RdBu_r", (-limit, limit)
        )
        line_indices, environment_indices = np.nonzero(cells["observed"][names].notna().to_numpy())
        if len(line_indices) <= _MAX_MARKED_CELLS:
            axes.plot(environment_indices, line_indices, "o", color="black", markersize=2.5, mec="white", mew=0.4)
        axes.set_xlabel("" if has_labels else f"{len(names)} environments")
        figure.colorbar(image, axes.inset_axes((1.02, 0, 0.02, 1)))
    return figure


@encode_figure
def _plot_trend(trend: pd.DataFrame) -> Figure:
    by_trait = dict(list(trend.groupby("trait", sort=False))[:MAX_PANELS])
    figure, all_axes = create_panels(by_trait, height=1.8, right=1.7, bottom=0.3, width=10 if len(by_trait) > 1 else 7)
    for rows, axes in zip(by_trait.values(), all_axes, strict=True):
        handles = [
            axes.plot(rows["year"], rows[column], markersize=5, zorder=3 - index, **get_series_style(index))[0]
            for index, column in enumerate(["mean_value", "mean_value_of_new_lines"])
        ]
        axes.locator_params("x", integer=True, nbins=6)
        axes.ticklabel_format(useOffset=False)
    add_legend(figure, handles, ["all tested", "first tested then"])
    return figure
