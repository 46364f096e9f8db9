"""The report on the candidates."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.distance import DISTANCE_SCALE
from fieldcast.data.directions import Directions
from fieldcast.models.artifact import ModelArtifact
from fieldcast.reporting.environments import create_environment_sections
from fieldcast.reporting.page import Report, Section
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_PANELS,
    create_panels,
    encode_figure,
    format_label,
    get_label_margin,
)
from fieldcast.reporting.predict_summary import MAX_SUMMARY_TRAITS, list_warnings, summarise_ranking
from fieldcast.reporting.selection import create_selection_sections
from fieldcast.selection.ranking import INDEX

_PLOTTED_LINE_COUNT = 15
_LINES_PER_GROUP = 3
_DIRECTION_NOTES = {"higher": "", "lower": " (lower is better)", None: " (no direction: highest first)"}


def create_predict_report(
    model: ModelArtifact,
    tables: dict[str, pd.DataFrame],
    matching: dict[str, Any],
    options: PredictOptions,
    notices: Sequence[str],
) -> Report:
    """Create the report.

    Args:
        model: The fits and the directions.
        tables: The pipeline's results, by name.
        matching: How a new file matched a saved model. Empty after training.
        options: The selection criteria.
        notices: Those of ingestion.
    """
    ranking, families = tables["ranking"].drop(columns="sd"), tables["families"]
    by_trait = ranking.groupby("trait", sort=False)
    in_family = ranking.assign(trait_order=by_trait.ngroup()).sort_values(["trait_order", "family", "rank"])
    in_family = in_family[
        in_family["trait"].isin([INDEX, *model.directions])
        & in_family["rank_in_family"].le(_LINES_PER_GROUP).fillna(False)
    ]
    has_families = bool((families["family"] != "").any())
    has_intervals = ranking["lower"].notna().any()
    sections = [
        Section(
            "The top of each ranking",
            "Means over the target environments"
            + (", with 90% intervals for the true value" if has_intervals else "")
            + ". Orange squares are untested lines. The dashed line is the candidates' average.",
            _plot_top_lines(ranking, model.directions),
        ),
        Section(
            "Selected",
            "The best lines that pass your thresholds and family caps.",
            table=_abridge_selection(tables["selection"]),
        ),
        *create_selection_sections(tables, model.directions),
        Section(
            "Ranking",
            "Search for a line, family or trait, and click a heading to sort."
            + " Reliability runs from 0 (nothing is known) to 1 (the true value is known)." * bool(has_intervals),
            table=ranking.drop(columns=["tested"] * bool(ranking["plot_count"].notna().all())),
            is_long=True,
        ),
        Section(
            "How far to trust it",
            "Lines, whole families or a later year were hidden from training, and their predictions compared with "
            "their field results in each environment. Field results are noisy, so even true values would score "
            "below 1.",
            table=tables["accuracy"],
        ),
        Section(
            "How far each family lies from the tested lines",
            f"{DISTANCE_SCALE} Trust a distant family's predictions less.",
            table=families.assign(family=families["family"].replace("", "(no family)"))[: None if has_families else 0],
        ),
        Section(
            "The best lines in each family",
            table=in_family[["trait", "family", "line", "value", "lower", "upper", "reliability_within_family"]],
        ),
        Section(
            "The best lines in each environment",
            table=_select_top_by_environment(tables["predictions"], ranking["line"].unique(), model.directions),
        ),
        *create_environment_sections(tables["heritability"], tables["genetic_correlations"]),
        Section("Variance components", "Posterior means and 90% intervals.", table=tables["variance_components"]),
        Section("Lines left out", table=tables["dropped_lines"]),
    ]
    summary_table = ranking[by_trait.ngroup() < MAX_SUMMARY_TRAITS].groupby("trait").head(5)
    return Report(
        "Which lines to keep",
        summarise_ranking(model, tables, options),
        sections,
        summary_table[["trait", "rank", "line", "family", "value", "reliability", "p_top_10"]],
        [*notices, *list_warnings(model, tables["predictions"], matching)],
    )


def _abridge_selection(selection: pd.DataFrame) -> pd.DataFrame:
    """Omit what the ranking shows. Without an index, `value` repeats one of the traits' predictions."""
    omitted = ["sd", "lower", "upper", "rank_in_family", "reliability_within_family", "tested", "breeding_value"]
    return selection.drop(columns=omitted + ["value"] * (not (selection["trait"] == INDEX).any()), errors="ignore")


def _select_top_by_environment(
    predictions: pd.DataFrame, candidates: Collection[str], directions: Directions
) -> pd.DataFrame:
    subset = predictions[predictions["line"].isin(candidates) & predictions["trait"].isin(directions)].reset_index(
        drop=True
    )
    lower_is_better = [trait for trait, direction in directions.items() if direction == "lower"]
    merit = subset["predicted"].where(~subset["trait"].isin(lower_is_better), -subset["predicted"])
    best = merit.groupby([subset["trait"], subset["environment"]], sort=False).nlargest(_LINES_PER_GROUP)
    columns = ["trait", "environment", "line", "family", "predicted", "sd", "reliability"]
    return subset.loc[best.index.get_level_values(-1), columns]


@encode_figure
def _plot_top_lines(ranking: pd.DataFrame, directions: Directions) -> Figure:
    traits = dict(list(ranking.groupby("trait", sort=False))[:MAX_PANELS])
    best = {trait: subset.head(_PLOTTED_LINE_COUNT) for trait, subset in traits.items()}
    figure, all_axes = create_panels(
        (format_label(trait) + _DIRECTION_NOTES[directions.get(trait)] * (trait != INDEX) for trait in traits),
        height=0.17 * max(map(len, best.values())) + 0.3,
        left=max(get_label_margin(subset["line"]) for subset in best.values()) + 0.2,
        bottom=0.3,
        width=10 if len(traits) > 1 else 7,
    )
    for (trait, subset), axes in zip(best.items(), all_axes, strict=True):
        positions = np.arange(len(subset))
        axes.axvline(traits[trait]["value"].mean(), color=GREY, linestyle="--", linewidth=1)
        for mask, colour, marker in ((subset["tested"], COLOURS[0], "o"), (~subset["tested"], COLOURS[1], "s")):
            axes.hlines(positions[mask], subset["lower"][mask], subset["upper"][mask], color=colour)
            axes.plot(subset["value"][mask], positions[mask], marker, color=colour, markersize=4.5)
        axes.set_yticks(positions, [format_label(line) for line in subset["line"]], size=8)
        axes.set_ylim(len(subset) - 0.3, -0.7)
        axes.locator_params("x", nbins=6)
    return figure
