"""Report sections on the variances that `Auto` estimated for the environments."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.reporting.page import Section
from fieldcast.reporting.plots import (
    MAX_PANELS,
    create_panels,
    draw_heat_map,
    encode_figure,
    get_label_margin,
    has_space_for_labels,
)

# Layout: more labels do not fit beside a panel of half the page's width.
_MAX_ENVIRONMENTS_IN_TWO_COLUMNS = 20


def create_environment_sections(heritability: pd.DataFrame, correlations: pd.DataFrame) -> list[Section]:
    """Return sections for the tables `heritability` and `correlations`, which may be empty."""
    if heritability.empty:
        return []
    sections = [
        Section(
            "Heritability in each environment",
            "The genetic share of the variance among line means, from Auto on all the data.",
            table=heritability.drop(columns="model", errors="ignore"),
        )
    ]
    if correlations["environment"].nunique() > 1:
        text = "Near 1, two environments rank the lines alike. Near 0, one tells nothing about the other."
        sections.append(Section("Genetic correlations between environments", text, _plot_correlations(correlations)))
    return sections


@encode_figure
def _plot_correlations(correlations: pd.DataFrame) -> Figure:
    traits = list(correlations["trait"].unique()[:MAX_PANELS])
    names = correlations["environment"].unique()
    column_count = 2 if len(names) <= _MAX_ENVIRONMENTS_IN_TWO_COLUMNS and len(traits) > 1 else 1
    side = float(np.clip(0.2 * len(names), 2.6, 7)) if column_count == 1 else 3.0
    min_count = correlations.groupby("trait")["environment"].nunique().min()
    margin = get_label_margin(names) if has_space_for_labels(min_count, side) else 0.3
    width = column_count * (side + margin) + 0.9
    figure, all_axes = create_panels(traits, column_count, side, left=margin, right=0.9, bottom=margin, width=width)
    for trait, axes in zip(traits, all_axes, strict=True):
        subset = correlations[correlations["trait"] == trait]
        table = subset.pivot(index="environment", columns="other_environment", values="correlation")
        image = draw_heat_map(axes, table, "RdBu", (-1, 1))
    figure.colorbar(image, all_axes[column_count - 1].inset_axes((1.04, 0, 0.04, 1)), ticks=[-1, -0.5, 0, 0.5, 1])
    return figure
